"""Multitask multiclass SVMs that learn from privileged features (Ji, Sun and Lu, 2012)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from m2pi.estimators import M2SVM, MSVM, M2PiSVM, MPiSVM

__all__ = ["M2SVM", "MSVM", "M2PiSVM", "MPiSVM"]


def __getattr__(name: str) -> Any:
    # Ray's workers and saved models use this package without paying for scikit-learn's import.
    if name in __all__:
        return getattr(import_module("m2pi.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
