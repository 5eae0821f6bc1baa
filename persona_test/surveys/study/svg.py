"""Charts as SVG files. They are as narrow as a phone, with each label above its marks, so that text never shrinks."""

import math
import textwrap
from collections.abc import Iterator, Sequence

import htpy
from htpy import Element
from markupsafe import Markup

from persona_test.core.results import Exhibit

_WIDTH, _SIDE, _LINE, _MARK = 360, 22, 17, 11
_CHARACTERS = 46
# Both can be seen on white and on black. The marks also differ in shape, for print.
_COLOURS = ("#2f80d0", "#d9690d")
_STYLE = (
    ".chart{color:#1a1a1a;background:#fff}"
    "@media screen and (prefers-color-scheme:dark){.chart{color:#eee;background:#121212}}"
)


def svg_of(chart: Exhibit) -> str:
    """Draw a chart of intervals or of bars, with up to two series."""
    data, are_bars = chart.data, chart.kind == "bars"
    series = {name: [(share, 0, share) for share in own] if are_bars else own for name, own in data["series"].items()}
    ticks = _ticks([end for spans in series.values() for span in spans if span for end in span])

    def x(value: float) -> float:
        return _SIDE + (_WIDTH - 2 * _SIDE) * (value - ticks[0]) / (ticks[-1] - ticks[0])

    parts, y = [], 14.0
    for number, name in enumerate(series):
        parts += [_mark(_SIDE + 4 + 110 * number, y, number), _text(_SIDE + 14 + 110 * number, y, name)]
    for row, label in enumerate(data["labels"]):
        y += 8
        for line in textwrap.wrap(
            f"{label} ({data['notes'][row]})" if data.get("notes") else label, _CHARACTERS, max_lines=3
        ):
            parts.append(_text(_SIDE, y := y + _LINE, line))
        top, bottom = y + 9, y + 9 + _MARK * len(series)
        parts += [_line(x(tick), top, x(tick), bottom, opacity=0.7 if tick == 0 else 0.2) for tick in ticks]
        for number, spans in enumerate(series.values()):
            if spans[row]:
                parts += _span(*map(x, spans[row]), y=top + _MARK * (number + 0.5), series=number, is_bar=are_bars)
        y = bottom - 4
    parts += [_text(x(tick), y + 20, f"{tick:g}", "middle") for tick in ticks]
    parts.append(_text(_WIDTH / 2, y + 40, data["y"] if are_bars else data["x_label"], "middle"))
    frame = {"xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {_WIDTH} {y + 52:.0f}", "class": "chart"}
    drawing = htpy.svg(frame, role="img", font_family="sans-serif", font_size="13", fill="currentColor")
    return str(drawing[htpy.title[_printable(chart.title)], htpy.style[Markup(_STYLE)], parts])


def _ticks(values: Sequence[float]) -> list[float]:
    """At most six round numbers that enclose the values, and zero if it is near."""
    low, high = min(values, default=0), max(values, default=1)
    if low == high or min(abs(low), abs(high)) < high - low:
        low, high = min(0, low), max(0, high)
    high = high if low < high else 1
    power = 10 ** math.floor(math.log10((high - low) / 5))
    ranges = (
        (step, range(math.floor(low / step), math.ceil(high / step) + 1))
        for step in (power * m for m in (1, 2, 5, 10, 20))
    )
    step, places = next(found for found in ranges if len(found[1]) <= 6)
    return [round(step * place, 12) for place in places]


def _span(value: float, low: float, high: float, *, y: float, series: int, is_bar: bool) -> Iterator[Element]:
    yield _shape("line", x1=low, y1=y, x2=high, y2=y, stroke=_COLOURS[series], stroke_width=6 if is_bar else 2)
    yield _mark(value, y, series)


def _shape(name: str, **attributes: float | str) -> Element:
    return Element(name)(**{key: f"{at:.1f}" if isinstance(at, float) else str(at) for key, at in attributes.items()})


def _line(x1: float, y1: float, x2: float, y2: float, *, opacity: float) -> Element:
    return _shape("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke="currentColor", opacity=opacity)


def _mark(x: float, y: float, series: int) -> Element:
    if series:
        return _shape("rect", x=x - 4, y=y - 4, width=8, height=8, fill=_COLOURS[1])
    return _shape("circle", cx=x, cy=y, r=4.5, fill=_COLOURS[0])


def _text(x: float, y: float, text: str, anchor: str = "start") -> Element:
    return Element("text")(x=f"{x:.1f}", y=f"{y + 4:.1f}", text_anchor=anchor)[_printable(text)]


def _printable(text: str) -> str:
    """XML cannot hold control characters."""
    return "".join(filter(str.isprintable, text))
