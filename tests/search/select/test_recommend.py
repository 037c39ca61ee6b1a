from itertools import combinations

import pytest

from search.metrics import AUC, ERROR
from search.report import wording
from search.select.findings import Difference, Estimate
from search.select.recommend import recommend


def choose(margin=0.02, same=(), metric=ERROR, **losses):
    def around(value):
        return Estimate(value, value - margin, value + margin)

    differences = [
        Difference(b, a, around(losses[b] - losses[a])) for a, b in combinations(losses, 2)
    ]
    winners = {name: None if name in same else name for name in losses}
    expected = {name: around(loss) for name, loss in losses.items()}
    return recommend(expected, differences, winners, metric, 0.5)


@pytest.mark.parametrize(
    ("case", "chosen"),
    [
        ({"msvm": 0.215, "m2svm": 0.2}, "m2svm"),
        ({"msvm": 0.204, "m2svm": 0.2}, "msvm"),
        ({"msvm": 0.3, "mpisvm": 0.204, "m2svm": 0.203, "m2pisvm": 0.2}, "mpisvm"),
        ({"msvm": 0.008, "m2svm": 0.004}, "m2svm"),
        ({"msvm": 0.204, "m2svm": 0.2, "margin": 0.001}, "m2svm"),
        ({"msvm": 0.22, "mpisvm": 0.2, "same": ("msvm", "mpisvm")}, "msvm"),
        ({"msvm": 0.0, "m2pisvm": 0.0}, "msvm"),
    ],
    ids=["best", "level", "two level", "twice the errors", "surely worse", "same setting", "tie"],
)
def test_the_best_is_recommended_unless_a_simpler_model_is_practically_level(case, chosen):
    assert choose(**case)[0] == chosen


def test_the_reason_is_given_in_the_readers_terms():
    assert choose(msvm=0.215, m2svm=0.2)[1] == (
        "Its expected error is the best, at 20.0% (18.0% to 22.0%): 1.5 points better "
        "(−0.5 to 3.5) than the next, MSVM."
    )
    assert wording.lead(ERROR, Estimate(-1e-5, -0.02, 0.02)) == "no better (−2.0 to 2.0)"
    assert "practically level with the best, M²SVM" in choose(msvm=0.204, m2svm=0.2)[1]
    assert "expected AUC is 0.800 (0.780 to 0.820)" in choose(msvm=0.2, metric=AUC)[1]
    assert choose(msvm=0.49)[1].endswith("may be no better than guessing.")


@pytest.mark.parametrize(("margin", "text"), [(0.05, "12%"), (0.02, "12.3%"), (0.002, "12.35%")])
def test_a_figure_has_no_more_digits_than_its_interval_supports(margin, text):
    assert wording.loss(ERROR, 0.12346, Estimate(0.12, 0.12 - margin, 0.12 + margin)) == text
