"""Cross-validation folds that keep related rows on one side: groups, copies and runs."""

from search.cv.folds.split import Folds, make_folds

__all__ = ["Folds", "make_folds"]
