// For each relation, its candidates and how many of them are expected to be true.
MATCH ()-[p:PREDICTED {graph: $graph}]->()
RETURN p.relation AS relation, count(*) AS candidates,
       round(sum(p.probability), 1) AS expected_true, max(p.probability) AS best
ORDER BY expected_true DESC, relation
