"""The geometry of charts, in percent, for templates to draw as SVG."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

PARTS = {"cache_read": "Cache read", "cache_write": "Cache write", "input": "Input", "output": "Output"}


class Columns(NamedTuple):
    shapes: SafeString
    width: int
    top: float

    @property
    def middle(self) -> float:
        return self.top / 2


def parts_of(counts: Any) -> list[int]:
    return [getattr(counts, name) for name in PARTS]


def columns(stacks: Sequence[tuple[str, Sequence[int]]]) -> Columns:
    """A stacked column for each (tooltip, parts), each ten units wide, under a round number."""
    top = _round_up(max((sum(parts) for _, parts in stacks), default=0))
    shapes = []
    for place, (tip, parts) in enumerate(stacks):
        rects, height = [], 0.0
        for name, value in zip(PARTS, parts, strict=True):
            if value:
                height += value / top * 100
                upright = f'y="{100 - height:.2f}" height="{value / top * 100:.2f}"'
                rects.append(f'<rect class="{name}" x="{place * 10 + 1.2}" width="7.6" {upright}/>')
        slot = f'<rect class="slot" x="{place * 10}" width="10" height="100"/>'
        shapes.append((tip, SafeString(slot + "".join(rects))))
    return Columns(format_html_join("", "<g><title>{}</title>{}</g>", shapes), max(len(stacks), 1) * 10, top)


def strip(parts: Iterable[int], whole: float) -> SafeString:
    """One horizontal bar of the parts, as their share of `whole`."""
    rects, left = [], 0.0
    for name, value in zip(PARTS, parts, strict=True):
        width = value / (whole or 1) * 100
        rects.append(f'<rect class="{name}" x="{left:.2f}%" width="{width:.2f}%" height="100%"/>')
        left += width
    return format_html('<svg class="strip" aria-hidden="true">{}</svg>', SafeString("".join(rects)))


def _round_up(value: float) -> float:
    magnitude = 10 ** math.floor(math.log10(max(value, 1)))
    return float(next(step * magnitude for step in (1, 2, 3, 4, 6, 8, 10) if step * magnitude >= value))
