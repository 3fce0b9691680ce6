"""Figures as Markdown tables, and their places in docs/benchmarks.md."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
RATIOS = "Work", "Pilotage", "Beside it", "Ratio", "Floor", "Aim"


@dataclass
class Row:
    work: str
    ours: str
    beside: str
    ratio: float
    floor: float | None
    aim: float | None = None
    at_most: bool = False
    """The ratio is our cost over a baseline's, so lower is better."""

    def _target(self, target, missed):
        if target is None:
            return ""
        holds = self.ratio <= target if self.at_most else self.ratio >= target
        return f"{'≤' if self.at_most else '≥'} {target:g}{'' if holds else missed}"

    def cells(self):
        targets = self._target(self.floor, ", **missed**"), self._target(self.aim, ", not yet")
        return self.work, self.ours, self.beside, f"{self.ratio:.3g}", *targets


class Table:
    def __init__(self, *head):
        self._lines = [head, ["---"] * len(head)]

    def add(self, *cells):
        self._lines.append(cells)

    def __str__(self):
        return "\n".join(f"| {' | '.join(map(str, line))} |" for line in self._lines)


def markdown(figures):
    """The tables among `figures`, then one of all the rows."""
    tables, ratios = [], None
    for figure in figures:
        if isinstance(figure, Row):
            ratios = ratios or Table(*RATIOS)
            ratios.add(*figure.cells())
        else:
            tables.append(figure)
    return "\n\n".join(map(str, filter(None, [*tables, ratios])))


def _cut(name):
    return re.split(f"<!-- /?{name} -->", PAGE.read_text())


def fill(name, text):
    """Replace what stands between the page's two comments that hold `name`."""
    before, _, after = _cut(name)
    PAGE.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}")


def credit(part, machine):
    """Say where one part was measured. The others keep their own machines."""
    parts_on = defaultdict(list)
    for parts, place in re.findall(r"^- (`.*`): (.*)", _cut("machine")[1], re.MULTILINE):
        parts_on[place] += [name for name in parts.split(", ") if name != f"`{part}`"]
    parts_on[machine].append(f"`{part}`")
    lines = (f"- {', '.join(sorted(parts))}: {place}" for place, parts in parts_on.items() if parts)
    fill("machine", "\n".join(lines))
