"""Cross-validation: folds, the grid, rounds of trials, and the journal of their results."""
