"""Small graphs whose missing facts are known."""

import numpy as np

from engine.graph.adjacency import Adjacency

# Sixty people in twelve teams. Teammates know each other, and live in their team's city.
# Left out: where p0, p10, p20... live, and a few of the acquaintances.
COMPANY = """
UNWIND range(0, 11) AS t
MERGE (city:City {name: 'c' + t % 6})
CREATE (team:Team {code: 't' + t, title: 'Team ' + t})-[:BASED_IN]->(city)
WITH t, team, city
UNWIND range(5 * t, 5 * t + 4) AS n
CREATE (person:Person {id: n, name: 'p' + n})-[:MEMBER_OF]->(team)
FOREACH (_ IN CASE WHEN n % 10 = 0 THEN [] ELSE [1] END | CREATE (person)-[:LIVES_IN]->(city))
WITH team, collect(person) AS people
UNWIND people AS a
UNWIND people AS b
WITH a, b WHERE a.id <> b.id AND (a.id * 7 + b.id) % 13 <> 0
CREATE (a)-[:KNOWS]->(b)
"""

CANDIDATES = """
MATCH (a)-[p:PREDICTED]->(b)
RETURN coalesce(a.name, a.code) AS head, coalesce(b.name, b.code) AS tail, properties(p) AS p
ORDER BY p.id
"""


def candidates(engine):
    return {
        (row["head"], row["p"].get("relation"), row["tail"]): row["p"]
        for row in engine.cypher(CANDIDATES)
    }


def users_data(engine):
    """Everything in the database but candidates."""
    return engine.cypher("""
        MATCH (n) OPTIONAL MATCH (n)-[r]->(m) WHERE type(r) <> 'PREDICTED'
        RETURN elementId(n) AS id, n, elementId(r) AS edge, r, elementId(m) AS other
        ORDER BY id, edge
    """)


def random_facts(seed, nodes=30, relations=4, edges=90):
    """With a hub, and by chance loops, parallel edges and isolated nodes."""
    rng = np.random.default_rng(seed)
    tails = (nodes * rng.random(edges) ** 3).astype(int)
    facts = np.stack([rng.integers(0, nodes, edges), rng.integers(0, relations, edges), tails], 1)
    return np.unique(facts, axis=0).astype(np.int32)


def random_graph(seed, nodes=30, relations=4, edges=90):
    return Adjacency.from_facts(random_facts(seed, nodes, relations, edges), nodes, relations)


def chain_facts(families=120):
    """r0(a, b) and r1(b, c) imply r2(a, c)."""
    a, b, c = np.arange(3 * families).reshape(3, -1)
    rows = [(a, 0, b), (b, 1, c), (a, 2, c)]
    return np.concatenate([np.stack([h, np.full_like(h, r), t], 1) for h, r, t in rows]).astype(
        np.int32
    )
