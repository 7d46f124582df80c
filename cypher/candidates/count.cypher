MATCH ()-[p:PREDICTED]->() RETURN count(p) AS candidates
