"""The question folders that the shipped path model is trained on."""
