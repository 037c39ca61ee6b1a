import pytest

from search.metrics import AUC, ERROR
from search.select.findings import Difference, Estimate
from search.select.verdict import verdict

BETTER = Estimate(-0.05, -0.08, -0.02)
BARELY_BETTER = Estimate(-0.031, -0.061, -0.001)
UNCLEAR = Estimate(-0.01, -0.04, 0.02)
WORSE = Estimate(0.05, 0.02, 0.08)


def four_models(tasks=(UNCLEAR, UNCLEAR), privileged=(UNCLEAR, UNCLEAR)):
    return [
        Difference("mpisvm", "msvm", privileged[0]),
        Difference("m2svm", "msvm", tasks[0]),
        Difference("m2pisvm", "msvm", BETTER),
        Difference("m2svm", "mpisvm", WORSE),
        Difference("m2pisvm", "mpisvm", tasks[1]),
        Difference("m2pisvm", "m2svm", privileged[1]),
    ]


@pytest.mark.parametrize(
    ("estimates", "opening"),
    [
        ((BETTER, BETTER), "Tasks helped:"),
        ((BARELY_BETTER, BARELY_BETTER), "Tasks helped:"),
        ((WORSE, WORSE), "Tasks hurt:"),
        ((UNCLEAR, BETTER), "Tasks helped in one of the two comparisons:"),
        ((WORSE, UNCLEAR), "Tasks hurt in one of the two comparisons:"),
        ((BETTER, WORSE), "Tasks helped one model and hurt the other:"),
        ((UNCLEAR, UNCLEAR), "Cross-validation cannot tell whether tasks helped:"),
        ((BARELY_BETTER, UNCLEAR), "Cross-validation cannot tell whether tasks helped:"),
    ],
)
def test_a_question_is_answered_by_its_own_two_pairs(estimates, opening):
    tasks, privileged = verdict(four_models(tasks=estimates), (), False, ERROR)
    assert tasks.startswith(opening)
    assert privileged.startswith("Cross-validation cannot tell whether privileged features helped:")


def test_a_lone_pair_is_judged_by_the_interval_that_is_printed():
    assert verdict([Difference("mpisvm", "msvm", BARELY_BETTER)], (), False, ERROR) == (
        "Privileged features helped: MPiSVM is 3.1 points better (0.1 to 6.1) than MSVM.",
    )


def test_a_smaller_loss_is_a_larger_auc():
    assert verdict([Difference("m2svm", "msvm", BETTER)], (), False, AUC) == (
        "Tasks helped: M²SVM is 0.050 better in AUC (0.020 to 0.080) than MSVM.",
    )


def test_an_interval_that_excludes_zero_and_is_not_believed_is_explained():
    assert (
        "may be chance" in verdict(four_models(tasks=(BARELY_BETTER, UNCLEAR)), (), False, ERROR)[0]
    )


@pytest.mark.parametrize(
    ("estimate", "opening"),
    [
        (BETTER, "M²PiSVM is 5.0 points better"),
        (WORSE, "MSVM is 5.0 points better"),
        (UNCLEAR, "Cross-validation cannot tell"),
    ],
)
def test_models_that_differ_in_both_respects_are_only_ranked(estimate, opening):
    (sentence,) = verdict([Difference("m2pisvm", "msvm", estimate)], (), False, ERROR)
    assert sentence.startswith(opening)


def test_privileged_features_get_no_credit_for_a_winner_that_declined_them():
    differences = four_models(privileged=(BETTER, UNCLEAR))
    _, answer, declined = verdict(differences, {"mpisvm"}, False, ERROR)
    assert answer.startswith("Cross-validation cannot tell")
    assert declined.startswith("MPiSVM declined")

    _, declined = verdict(differences, {"m2pisvm", "mpisvm"}, False, ERROR)
    assert declined.startswith("MPiSVM and M²PiSVM declined")


@pytest.mark.parametrize("searched", [False, True])
def test_transfer_is_suggested_unless_it_was_searched_even_for_one_model(searched):
    (sentence,) = verdict([], {"m2pisvm"}, searched, ERROR)
    assert ("--transfer" in sentence) != searched


def test_one_model_that_declined_nothing_has_no_verdict():
    assert verdict([], (), False, ERROR) == ()
