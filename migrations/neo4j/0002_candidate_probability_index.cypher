// Lets the review queue open at once. It slows writing, so it is made only for very many candidates.
CREATE INDEX engine_predicted_probability IF NOT EXISTS FOR ()-[p:PREDICTED]-() ON (p.probability)
