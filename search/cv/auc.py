"""The area under the ROC curve: each class against the rest, averaged over the classes."""

import numpy as np


def auc_losses(logs: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's part in 1 − AUC, which is the mean over the classes of their rows' mean.

    A row's loss is the share of the other classes' rows that outrank it in its own class, plus
    what it adds to the other classes' means by outranking theirs. So the losses vary as the AUC
    does between samples (DeLong, DeLong and Clarke-Pearson, 1988), and may leave 0 to 1.
    """
    losses, totals = np.zeros(len(labels)), np.bincount(labels, weights)
    if np.count_nonzero(totals) < 2:
        return losses + 0.5
    for label in np.flatnonzero(totals):
        own, rest = labels == label, totals.sum() - totals[label]
        ranks = np.unique(logs[:, label], return_inverse=True)[1]
        members = np.bincount(ranks, weights * own) / totals[label]
        others = np.bincount(ranks, weights * ~own) / rest
        others_above = 1.0 - np.cumsum(others) + others / 2  # a tie counts as half
        members_below = np.cumsum(members) - members / 2
        excess = members_below[ranks] - (members * others_above).sum()
        losses += np.where(own, others_above[ranks], totals[labels] / rest * excess)
    return losses
