"""KRLM, the Knowledge Reasoning Language Model. Equation numbers are the paper's."""
