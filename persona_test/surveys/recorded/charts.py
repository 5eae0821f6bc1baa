"""A forest plot as SVG: black on white, with marks that differ in shape, so that it prints."""

from collections.abc import Mapping, Sequence

import htpy
from htpy import Element

Span = tuple[float, float, float]

_LEFT, _WIDTH, _RIGHT, _ROW, _TOP = 280, 360, 120, 34, 36


def forest(labels: Sequence[str], series: Mapping[str, Sequence[Span]], notes: Sequence[str], axis: str) -> str:
    """Up to two series, each with a value and its interval for every label."""
    ends = [0.0, *(end for spans in series.values() for span in spans for end in span)]
    low, length, bottom = min(ends), max(ends) - min(ends) or 1, _TOP + _ROW * len(labels)

    def x(value: float) -> float:
        return _LEFT + _WIDTH * (value - low) / length

    parts = [_shape("rect", width="100%", height="100%", fill="white")]
    parts += [_line(x(0), _TOP, x(0), bottom, "#999"), _line(_LEFT, bottom, _LEFT + _WIDTH, bottom)]
    for tick in (low + length * step / 4 for step in range(5)):
        parts += [_line(x(tick), bottom, x(tick), bottom + 4), _text(x(tick), bottom + 16, f"{tick:.3g}", "middle")]
    parts.append(_text(_LEFT + _WIDTH / 2, bottom + 36, axis, "middle"))
    for number, (name, spans) in enumerate(series.items()):
        parts += [_mark(_LEFT + 170 * number, 16, number), _text(_LEFT + 170 * number + 10, 16, name, "start")]
        for row, (value, start, end) in enumerate(spans):
            y = _TOP + _ROW * (row + 0.35 + 0.3 * number)
            parts += [_line(x(start), y, x(end), y), _mark(x(value), y, number)]
    for row, (label, note) in enumerate(zip(labels, notes, strict=True)):
        y, short = _TOP + _ROW * (row + 0.5), label if len(label) <= 44 else f"{label[:21]}…{label[-22:]}"
        parts += [_text(_LEFT - 12, y, short, "end"), _text(_LEFT + _WIDTH + 14, y, note, "start")]
    frame = {"xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {_LEFT + _WIDTH + _RIGHT} {bottom + 50}"}
    return str(htpy.svg(frame, role="img", font_family="sans-serif", font_size="12")[htpy.title[axis], parts])


def _shape(name: str, **attributes: float | str) -> Element:
    return Element(name)({key: f"{at:.1f}" if isinstance(at, float) else str(at) for key, at in attributes.items()})


def _line(x1: float, y1: float, x2: float, y2: float, colour: str = "black") -> Element:
    return _shape("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour)


def _mark(x: float, y: float, series: int) -> Element:
    if series:
        return _shape("rect", x=x - 3.5, y=y - 3.5, width=7, height=7, fill="white", stroke="black")
    return _shape("circle", cx=x, cy=y, r=4, fill="black")


def _text(x: float, y: float, text: str, anchor: str) -> Element:
    printable = "".join(filter(str.isprintable, text))
    return Element("text")(x=f"{x:.1f}", y=f"{y + 4:.1f}", text_anchor=anchor)[printable]
