"""From out-of-fold predictions to winners, errors to believe, and a verdict."""
