"""A benchmark's result, beside its target."""

import re
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    at_most: float | None = None
    at_least: float | None = None
    parts: tuple[float, float] | None = None  # of a ratio
    unit: str = "s"

    @classmethod
    def read(cls, name, target, cell):
        """From a row of the table."""
        value, *parts, unit = re.fullmatch(r"\**([^ ,]+)(?:, missed\*\*)?(?: \((\S+) ÷ (\S+) (.*)\))?", cell).groups()
        bound = {"at_most" if target[0] == "≤" else "at_least": float(target[1:])} if target else {}
        return cls(name, float(value), parts=unit and tuple(map(float, parts)), unit=unit, **bound)

    @property
    def target(self):
        return f"≤ {self.at_most:g}" if self.at_most is not None else f"≥ {self.at_least:g}" if self.at_least else ""

    @property
    def is_met(self):
        return (self.at_least or self.value) <= self.value <= (self.value if self.at_most is None else self.at_most)

    def __str__(self):
        text = f"{self.value:.3g}" if self.is_met else f"**{self.value:.3g}, missed**"
        return f"{text} ({self.parts[0]:.3g} ÷ {self.parts[1]:.3g} {self.unit})" if self.parts else text


def target_of(row):
    """Of a measure's figures by size: one for all, or one for each."""
    return ", ".join(dict.fromkeys(figure.target for figure in row.values()))


def ratio(name, measured, baseline, unit, **target):
    return Figure(name, measured / baseline, parts=(measured, baseline), unit=unit, **target)
