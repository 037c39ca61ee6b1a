"""The data sets that `--data` knows by name."""
