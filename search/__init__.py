"""The job: tables, folds, the grid, trials, and the commands."""
