"""What a finished search returns, and its JSON."""

import json
import math
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import pandas as pd

from search.cv.plan import Plan
from search.report.files import out_of_fold
from search.report.text import describe_plan, describe_result, needs
from search.select.figures import Figures
from search.select.findings import Difference, Findings, ModelResult
from tracking.store import Store

if TYPE_CHECKING:
    from m2pi.tuned import TunedSVM


@dataclass(frozen=True, repr=False)
class DryRun:
    """What a search would take. `summary` is what `--dry-run --json` prints."""

    plan: Plan
    as_json: bool = False

    @property
    def summary(self) -> dict[str, Any]:
        """The settings, fits, trials, time and memory, as plain values."""
        return needs(self.plan)

    def __repr__(self) -> str:
        if self.as_json:
            return json.dumps(self.summary, indent=2)
        return describe_plan(self.plan, in_full=True)


@dataclass(frozen=True, repr=False)
class Result:
    """`summary` is what `--json` prints, and `str(result)` is the command's table."""

    findings: Findings
    run_ids: dict[str, str]
    model_uris: dict[str, str]
    report: str
    reused_trials: int
    store: Store
    as_json: bool = False  # whether it prints as JSON

    @property
    def winners(self) -> dict[str, "TunedSVM"]:
        """Each model's winner, refitted on all training rows, as a scikit-learn classifier."""
        from m2pi.tuned import TunedSVM  # the command has no need of scikit-learn

        return {result.name: TunedSVM(result.model) for result in self.findings.models}

    @property
    def recommended(self) -> str:
        """The name of the model to ship, chosen by cross-validation alone."""
        return self.findings.recommended

    @property
    def best(self) -> "TunedSVM":
        """The recommended model's winner."""
        return self.winners[self.recommended]

    @property
    def out_of_fold(self) -> dict[str, pd.DataFrame]:
        """Each winner's prediction and probabilities for every training row, from its own fold."""
        return {one.name: out_of_fold(self.findings, one) for one in self.findings.models}

    @property
    def settings(self) -> pd.DataFrame:
        """A row for each setting of each model, with its errors."""
        tables = {result.name: result.settings for result in self.findings.models}
        columns = max((table.columns for table in tables.values()), key=len)
        joined = pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)
        return joined[list(dict.fromkeys(["model", *columns, *joined.columns]))]

    @property
    def summary(self) -> dict[str, Any]:
        """The winners and their errors, as plain values."""
        findings = self.findings
        return {
            "recommended": findings.recommended,
            "reason": findings.reason,
            "models": {result.name: self._summarise(result) for result in findings.models},
            "search": findings.search,
            "metric": findings.metric.name,
            "split": findings.split,
            "guess_error": findings.guess_error,
            "differences": list(map(_difference, findings.differences)),
            "test_differences": list(map(_difference, findings.test_differences)),
            "verdict": list(findings.verdict),
            "report": self.report,
        }

    def _summarise(self, result: ModelResult) -> dict[str, Any]:
        winner = result.settings.iloc[result.best]
        best: dict[str, Any] = {}
        for one in (axis.in_papers_units for axis in result.axes):
            value = one.axis.domain.parse(winner[one.column])
            value = "inf" if value == math.inf else value
            if one.task is None:
                best[one.column] = value
            else:
                best.setdefault(one.axis.task_keyword, {})[one.task] = value
        assert result.model.calibration is not None
        names = [item.name for item in fields(Figures)]
        return {
            "best": best,
            "rule": result.model.calibration.rule,
            "cv_error": float(winner["cv_error"]),
            "balanced_error": float(winner["balanced_error"]),
            "expected_error": result.expected.value,
            "interval": [result.expected.low, result.expected.high],
            **{name: getattr(result.cv, name) for name in names if not name.endswith("error")},
            **{f"test_{name}": result.test and getattr(result.test, name) for name in names},
            "solver": result.solver,
            "settings": len(result.settings),
            "failed_settings": int((result.settings["failure"] != "").sum()),
            "dropped_settings": int((result.settings["dropped"] != "").sum()),
            "relevances": result.relevances or None,
            "reused_trials": self.reused_trials,
            "notes": list(result.notes),
            "run_id": self.run_ids[result.name],
            "model_uri": self.model_uris[result.name],
        }

    def __repr__(self) -> str:
        if self.as_json:
            return json.dumps(self.summary, indent=2)
        return describe_result(self.findings, self.model_uris, self.report, self.store)


def _difference(pair: Difference) -> dict[str, Any]:
    return {
        "model": pair.model,
        "baseline": pair.baseline,
        "difference": pair.estimate.value,
        "interval": [pair.estimate.low, pair.estimate.high],
    }
