"""The paper's experiments, which `search.reproduce` runs."""
