// How many candidates fall in each tenth of probability.
MATCH ()-[p:PREDICTED {graph: $graph}]->()
RETURN floor(p.probability * 10) / 10 AS at_least, count(*) AS candidates
ORDER BY at_least DESC
