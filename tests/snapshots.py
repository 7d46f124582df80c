"""Snapshots as plain values."""


def facts_in(snapshot):
    key = snapshot.nodes.key
    return {
        (key(h), snapshot.relations[r], key(t)) for h, r, t in snapshot.adjacency.facts().tolist()
    }
