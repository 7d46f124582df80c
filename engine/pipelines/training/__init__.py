"""Training each kind of model, on a graph or on data sets."""
