"""Which tests a class fails most. No I/O."""

from collections import Counter
from dataclasses import dataclass, field

from rai_course.results.plain_text import plain_line
from rai_shared.models.reports import Report, Visibility


@dataclass
class FailureRate:
    name: str
    visibility: Visibility
    ran: int = 0
    reasons: Counter[str] = field(default_factory=Counter)  # the first line of each failure
    examples: dict[str, str] = field(default_factory=dict)  # by reason: a submission


class FailureRates:
    """It takes one report at a time, since those of a large class do not fit into memory together."""

    def __init__(self) -> None:
        self._by_name: dict[str, FailureRate] = {}

    def add(self, submission: str, report: Report) -> None:
        for test in report.tests:
            name = plain_line(f"{test.number} {test.name}", test.name_format)
            rate = self._by_name.setdefault(name, FailureRate(name, test.visibility))
            rate.ran += 1
            if not test.passed:
                reason = plain_line(test.output[:1000].strip().partition("\n")[0], test.output_format)[:200]
                rate.reasons[reason] += 1
                rate.examples[reason] = submission

    def worst_first(self) -> list[FailureRate]:
        return sorted(self._by_name.values(), key=lambda each: -each.reasons.total())
