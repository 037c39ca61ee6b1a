"""What a search can pick its winners for. Imports nothing slow."""

from dataclasses import dataclass
from typing import Any

COMMON_SHARE = 0.85  # of the commonest class, from which the default is the balanced error


@dataclass(frozen=True)
class Metric:
    """The code compares losses, of which less is better. Users see figures, such as the AUC."""

    name: str
    title: str
    column: str  # of the settings and the record, which holds its figure
    by_class: bool = False  # its loss is a mean over the classes of their rows' mean
    mistakes: bool = True  # it counts wrong predictions, rather than judging probabilities
    rises: bool = False  # its figure is 1 less its loss

    def flip(self, value: Any) -> Any:
        """The figure of a loss, or the loss of a figure."""
        return 1 - value if self.rises else value


ERROR = Metric("error", "error", "cv_error")
BALANCED = Metric("balanced", "balanced error", "balanced_error", by_class=True)
AUC = Metric("auc", "AUC", "auc", by_class=True, mistakes=False, rises=True)
LOG_LOSS = Metric("log_loss", "log loss", "log_loss", mistakes=False)
METRICS = {metric.name: metric for metric in (ERROR, BALANCED, AUC, LOG_LOSS)}
