"""Five kinds of chart, as SVG.

Drawn directly, a chart costs a hundredth of what Matplotlib takes, and its labels stay text, which
the browser can set in any script.
"""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

import numpy as np

from search.metrics import ERROR, Metric
from search.report.wording import figure, shorten

INK, MUTED, RULE, BLUE, ORANGE = "#1f2933", "#66737f", "#e1e6eb", "#1f5fa8", "#c44d05"
SERIES = (BLUE, ORANGE, "#2b8a3e", "#862e9c")
PALE, DARK = np.array([247, 250, 254]), np.array([110, 168, 228])  # INK reads on both
LABEL_LENGTH = 32
MARGIN = 14


@dataclass(frozen=True)
class Axis:
    """One side of a chart."""

    name: str
    labels: Sequence[str]


@dataclass(frozen=True)
class Dot:
    """An error, with its interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None


def heat_map(
    title: str,
    rows: Axis,
    columns: Axis,
    shades: np.ndarray,
    texts: np.ndarray,
    marked: tuple[int, int] | None = None,
) -> str:
    """A table of `texts` coloured by `shades`, from 0 to 1. A cell with no text is left blank."""
    width = max(20.0, 10 + max(_width(text) for text in set(texts.ravel().tolist())))
    widest = max(map(_width, columns.labels))
    upright = widest < (64 if len(columns.labels) <= 12 else width)
    width = max(width, widest + 8, 36 * (len(columns.labels) <= 12)) if upright else width
    height = 30 if len(rows.labels) <= 12 else 18
    left, top = MARGIN + 28 + max(map(_width, rows.labels)), 44
    across, down = width * len(columns.labels), height * len(rows.labels)
    bottom: float = top + down

    parts = [_box(left, top, across, down, f'fill="none" stroke="{RULE}"')]
    for i, j in np.argwhere(texts != "").tolist():
        x, y, shade = left + j * width, top + i * height, shades[i, j]
        fill = "rgb({:.0f},{:.0f},{:.0f})".format(*(PALE + shade * (DARK - PALE)))
        parts.append(_box(x, y, width, height, f'fill="{fill}" stroke="white"'))
        parts.append(_text(x + width / 2, y + height / 2, texts[i, j]))
    if marked:
        x, y = left + marked[1] * width, top + marked[0] * height
        parts.append(_box(x, y, width, height, f'fill="none" stroke="{ORANGE}" stroke-width="3"'))
    for i, label in enumerate(rows.labels):
        parts.append(_label(left - 6, top + (i + 0.5) * height, label, "end"))
    for j, label in enumerate(columns.labels):
        x = left + (j + 0.5) * width
        parts.append(
            _label(x, bottom + 12, label) if upright else _label(x, bottom + 6, label, "end", True)
        )
    bottom += 32 if upright else widest + 20
    parts.append(_text(left + across / 2, bottom, columns.name, fill=MUTED))
    parts.append(_text(MARGIN + 6, top + down / 2, rows.name, turned=True, fill=MUTED))
    return _svg(title, left + across, bottom + 8, parts)


def curve(
    title: str,
    axis: Axis,
    errors: np.ndarray,
    marked: int,
    ends: Sequence[str],
    metric: Metric,
    margin: float,
) -> str:
    """Figures at evenly spaced steps along an axis. A step with NaN shows its word of `ends`."""
    step = max(56.0, 300 / len(errors), 10 + max(map(_width, axis.labels)))
    left, top, bottom = 60, 56, 200
    right = left + step * len(errors)
    ticks = _ticks(np.nanmin(errors), np.nanmax(errors))
    xs = left + step * (np.arange(len(errors)) + 0.5)
    ys = np.interp(errors, (ticks[0], ticks[-1]), (bottom, top))

    parts = _rules(ticks, left, right, top, bottom, metric)
    for i in np.flatnonzero(np.isfinite(ys[:-1] + ys[1:])).tolist():
        parts.append(_line(xs[i], ys[i], xs[i + 1], ys[i + 1], BLUE, 2))
    for i, (x, y) in enumerate(zip(xs, ys, strict=True)):
        parts.append(_text(x, bottom + 16, axis.labels[i]))
        if math.isnan(y):
            parts.append(_text(x, bottom - 10, ends[i], fill=MUTED))
        else:
            parts.append(_dot(x, y, ORANGE if i == marked else BLUE))
            text = _text(x, y - 14, figure(metric, errors[i], margin))
            parts.append(f'<g stroke="white" stroke-width="4" paint-order="stroke">{text}</g>')
    parts.append(_label((left + right) / 2, bottom + 36, axis.name))
    return _svg(title, right, bottom + 44, parts)


def dots(
    title: str,
    labels: Sequence[str],
    series: Mapping[str, Sequence[Dot | None]],
    margin: float,
    metric: Metric = ERROR,
) -> str:
    """A row for each label, with a dot for each of one or two series, and its figure beside it."""
    left, top = MARGIN + 10 + max(map(_width, labels)), 58
    right, bottom = left + 260, top + 24 * len(labels)
    known = [dot for column in series.values() for dot in column if dot]
    ticks = _ticks(0.0, max(dot.high or dot.value for dot in known))

    def place(error: float) -> float:
        return left + (right - left) * error / ticks[-1]

    parts = [_label(left - 10, top + 24 * i + 12, label, "end") for i, label in enumerate(labels)]
    for tick in ticks:
        parts.append(_line(place(tick), top, place(tick), bottom, RULE))
        parts.append(_text(place(tick), bottom + 12, _tick(tick, metric), fill=MUTED))
    for k, (name, column) in enumerate(series.items()):
        colour, figures = SERIES[k], right + 64 * (k + 1)
        parts.append(_text(figures, top - 8, name, "end", fill=colour))
        for i, dot in enumerate(column):
            if dot:
                y, text = top + 24 * i + 12, figure(metric, dot.value, margin)
                parts.append(_text(figures, y, text, "end", fill=colour))
                y += 6 * k - 3 * (len(series) - 1)
                if dot.low is not None and dot.high is not None:
                    parts.append(_line(place(dot.low), y, place(dot.high), y, colour, 2))
                parts.append(_dot(place(dot.value), y, colour))
    return _svg(title, right + 64 * len(series), bottom + 20, parts)


def curves(title: str, axis: Axis, series: Mapping[str, Sequence[Dot]]) -> str:
    """Up to four series at evenly spaced steps, each a little aside, since they often coincide."""
    left, top, right, bottom = 60, 48, 500, 320
    step = (right - left) / len(axis.labels)
    xs = left + step * (np.arange(len(axis.labels)) + 0.5)
    ticks = _ticks(0.0, max(dot.high or dot.value for each in series.values() for dot in each))

    def place(error: float) -> float:
        return bottom - (bottom - top) * error / ticks[-1]

    parts = _rules(ticks, left, right, top, bottom)
    parts += [_text(x, bottom + 16, label) for x, label in zip(xs, axis.labels, strict=True)]
    for k, (name, each) in enumerate(series.items()):
        shifted = xs + 10 * k - 5 * (len(series) - 1)
        points = [(x, place(dot.value)) for x, dot in zip(shifted, each, strict=True)]
        parts += [_line(*start, *end, SERIES[k]) for start, end in pairwise(points)]
        for (x, y), dot in zip(points, each, strict=True):
            if dot.low is not None and dot.high is not None:
                parts.append(_line(x, place(dot.low), x, place(dot.high), SERIES[k], 2))
            parts.append(_dot(x, y, SERIES[k]))
        parts.append(_dot(right + 20, top + 20 * k, SERIES[k]))
        parts.append(_text(right + 32, top + 20 * k, name, "start"))
    parts.append(_label((left + right) / 2, bottom + 36, axis.name))
    return _svg(title, right + 32 + max(map(_width, series)), bottom + 44, parts)


def lines(
    title: str,
    across: str,
    up: str,
    points: np.ndarray,
    reference: np.ndarray,
    marked: np.ndarray,
    legend: str,
) -> str:
    """A line through `points`, a grey one through `reference`, and a dot on each of `marked`.

    All three are (count, 2), and hold shares. Both sides reach as far as the largest of `points`.
    """
    left, top, right, bottom = 68, 44, 328, 304
    ticks = _ticks(0.0, points.max())

    def place(shares: np.ndarray) -> np.ndarray:
        return (left, bottom) + (shares / ticks[-1]).clip(0, 1) * (right - left, top - bottom)

    parts = _rules(ticks, left, right, top, bottom)
    for tick, x in zip(ticks, np.linspace(left, right, len(ticks)), strict=True):
        parts += [_line(x, top, x, bottom, RULE), _text(x, bottom + 14, _tick(tick), fill=MUTED)]
    for shares, paint in (reference, f'{MUTED}" stroke-dasharray="4'), (points, BLUE):
        path = " ".join(dict.fromkeys(f"{x:.0f},{y:.0f}" for x, y in place(shares)))
        parts.append(f'<polyline points="{path}" fill="none" stroke-width="2" stroke="{paint}"/>')
    parts += [_dot(x, y, ORANGE) for x, y in place(marked)]
    parts.append(_text((left + right) / 2, bottom + 34, across))
    parts.append(_text(MARGIN + 4, (top + bottom) / 2, up, turned=True))
    parts.append(_text(MARGIN, bottom + 56, legend, "start", fill=MUTED))
    return _svg(title, right + 16, bottom + 60, parts)


def _rules(
    ticks: list[float], left: float, right: float, top: float, bottom: float, metric: Metric = ERROR
) -> list[str]:
    parts = []
    for tick, y in zip(ticks, np.linspace(bottom, top, len(ticks)), strict=True):
        parts.append(_line(left, y, right, y, RULE))
        parts.append(_text(left - 6, y, _tick(tick, metric), "end", fill=MUTED))
    return parts


def _ticks(low: float, high: float) -> list[float]:
    """Round values that enclose the range, which is widened to a point so that noise looks flat."""
    span = max(high - low, 0.01)
    unit = 10.0 ** math.floor(math.log10(span / 4))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= span / 4.001)
    first = math.floor(low / step)
    return [step * i for i in range(first, math.ceil((low + span) / step - 1e-9) + 1)]


def _tick(value: float, metric: Metric = ERROR) -> str:
    return f"{100 * value:g}%" if metric.mistakes else f"{value:g}"


def _width(label: str) -> float:
    """A generous guess at a label's width in pixels, since the font is the browser's."""
    return sum(
        12.5
        if c in "MWmw@%…" or unicodedata.east_asian_width(c) in "WF"
        else 7.0 + 2.2 * c.isupper()
        for c in shorten(label, LABEL_LENGTH)
    )


def _escaped(text: str) -> str:
    return escape(re.sub("[\x00-\x1f\ufffe\uffff]", " ", text), quote=False)  # XML forbids these


def _text(
    x: float, y: float, text: str, anchor: str = "middle", turned: bool = False, fill: str = INK
) -> str:
    turn = f' transform="rotate(-90 {x:.1f} {y:.1f})"' if turned else ""
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" dy=".35em" text-anchor="{anchor}" fill="{fill}"{turn}>'
        f"{_escaped(text)}</text>"
    )


def _label(x: float, y: float, name: str, anchor: str = "middle", turned: bool = False) -> str:
    """A name. A long one is shortened, and shown whole under the pointer."""
    text = _text(x, y, shorten(name, LABEL_LENGTH), anchor, turned)
    return f"<g><title>{_escaped(name)}</title>{text}</g>" if len(name) > LABEL_LENGTH else text


def _box(x: float, y: float, width: float, height: float, paint: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {paint}/>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, width: int = 1) -> str:
    path = f"M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}"
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4.5" fill="{colour}"/>'


def _svg(title: str, right: float, bottom: float, parts: list[str]) -> str:
    width, height = round(max(right, MARGIN + 7.8 * len(title)) + MARGIN), round(bottom + MARGIN)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="12">'
        '<rect width="100%" height="100%" fill="white"/>'
        f'<g font-size="13" font-weight="bold">{_text(MARGIN, 22, title, "start")}</g>'
        f"{''.join(parts)}</svg>"
    )
