"""How a model's scores become probabilities, and by which rule it predicts."""

from dataclasses import dataclass

import numpy as np

RULES = {
    "likeliest": "the likeliest class",
    "balanced": "the class whose probability is the largest multiple of its frequency",
    "score": "the class with the highest score, whatever the probabilities",
}


@dataclass(frozen=True)
class Calibration:
    """The probabilities are softmax(slope × F + intercepts). Arrays have a value for each class."""

    slope: float  # positive
    intercepts: np.ndarray
    frequencies: np.ndarray  # in training
    rule: str  # a key of RULES

    @property
    def shifts(self) -> np.ndarray:
        """What is added to F, so that the highest score is the rule's choice."""
        if self.rule == "score":
            return np.zeros(len(self.intercepts))
        return (self.intercepts - (self.rule == "balanced") * np.log(self.frequencies)) / self.slope

    def log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """From F with its `shifts`. Both are (rows, classes)."""
        return log_softmax(self.slope * (scores - self.shifts) + self.intercepts)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Of each row. SciPy's would be one more requirement of a saved model."""
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
