// A few edges of each type and direction at each node. A hub would have to be read whole for that,
// so it is only named, and is then asked a type at a time.
UNWIND $ids AS id
MATCH (a) WHERE id(a) = id
WITH a, id, COUNT { (a)--() } > $hub AS hub
CALL (a, hub) {
  WITH a WHERE NOT hub
  MATCH (a)-[r]-(b) WHERE type(r) <> 'PREDICTED'
  WITH type(r) AS type, startNode(r) = a AS outgoing, collect([id(b), id(r)])[..$most] AS ends
  RETURN collect([type, outgoing, ends]) AS runs
}
RETURN id, hub, runs
