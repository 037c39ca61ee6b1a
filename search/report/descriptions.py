"""The descriptions that MLflow shows. It reads them as Markdown, which no name may become."""

import re
import textwrap
from collections.abc import Mapping

from search.metrics import AUC, ERROR
from search.models import TITLES
from search.report import wording
from search.report.pictures import WHOLE
from search.select.findings import Findings, ModelResult

LENGTH = 4000  # MLflow keeps 5,000 letters of an experiment's or a model's tag
WIDTH = 84  # letters of code that fit beside the Assistant panel


def of_model(
    findings: Findings, result: ModelResult, uri: str, predict: str, links: Mapping[str, str]
) -> str:
    """For a parent and its model: `links`, by their words, and then one block of code."""
    metric, expected, cv, test = findings.metric, result.expected, result.cv, result.test
    tested = result.test_figure(metric)
    lines = [
        f"Expected {metric.title} {wording.loss(metric, expected.value, expected)} "
        f"(95% interval {wording.interval(metric, expected)}); "
        + f"test {metric.title} {wording.figure(metric, tested, expected)}; " * (tested is not None)
        + f"guessing gives {wording.loss(metric, findings.guess_error, expected)}.",
        f"Winner of {wording.tally(result)}: {wording.winner(result)}",
        f"URI: {uri}",
    ]
    rest = ["", wording.recommendation(findings), *findings.verdict, *result.notes]
    if cv.task_errors:
        rest += ["", f"CV error  {'Test error  ' * bool(test)}CV AUC  Task"]
    for task, error in cv.task_errors.items():
        cells = [f"{wording.figure(ERROR, error, WHOLE):>8}"]
        cells += [f"{wording.figure(ERROR, test.task_errors.get(task), WHOLE):>10}"] if test else []
        cells += [f"{wording.figure(AUC, cv.task_aucs.get(task), WHOLE):>6}", task]
        rest.append("  ".join(cells))
    text = wording.shorten(
        "\n".join([*map(_wrapped, lines), predict, *map(_wrapped, rest)]), LENGTH
    )
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    return f"{_links(links)}\n\n{fence}\n{text}\n{fence}"


def of_experiment(findings: Findings, links: Mapping[str, Mapping[str, str]]) -> str:
    """A line for each model, with its `links`. The UI shows the first above the table, always."""
    metric, like, lines = findings.metric, findings.best.expected, []
    for result in findings.ranked:
        figures = f"expected {metric.title} {wording.loss(metric, result.expected.value, like)}"
        if (tested := result.test_figure(metric)) is not None:
            figures += f", test {wording.figure(metric, tested, like)}"
        name = f"**Ship {TITLES[result.name]}**" if result is findings.best else TITLES[result.name]
        setting = _text(wording.shorten(wording.winner(result), 120))
        lines.append(f"{name}: {figures}; {setting}. {_links(links[result.name])}")
    return "\n\n".join([*lines, _text(wording.recommendation(findings))])


def of_running(data: str, link: str) -> str:
    """The experiment's, until the search has finished."""
    name = _text(wording.shorten(data, 60))
    return f"The search on {name} has not finished. {_links({'All searches': link})}"


def _wrapped(line: str) -> str:
    return textwrap.fill(line, WIDTH, break_on_hyphens=False)


def _links(links: Mapping[str, str]) -> str:
    return " · ".join(f"[{words}]({address})" for words, address in links.items())


def _text(text: str) -> str:
    """With every mark that Markdown might read written as a character reference."""
    return re.sub(r"[\x00-\x1f!-+/:<>-@\[-`{-~]|(?<=\D)[.-]", lambda m: f"&#{ord(m[0])};", text)
