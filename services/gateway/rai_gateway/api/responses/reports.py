"""How a submission came by its score. Every text is plain, with no control character but line breaks and tabs."""

from pydantic import BaseModel

from rai_gateway.api.responses.base import Instant, about
from rai_shared.models.reports import Visibility


class ShownTest(BaseModel):
    name: str
    number: str = about("As in `1.1`, if a grader has given it one.")
    passed: bool
    score: float | None = about("Null for a check that has no points.")
    max_score: float | None
    output: str = about("The next four together, for reading.")
    remarks: str = about("Why it failed, or what a grader says of it.")
    expected: str | None = about("An excerpt around the first difference, as is `actual`.")
    actual: str | None
    stderr: str = about("Its end.")
    seconds: float | None
    visibility: Visibility


class WithheldTests(BaseModel):
    visibility: Visibility
    tests: int
    shown_at: Instant | None = about("Null if they wait for the grades to be published, or are `hidden` for good.")


class ContestTime(BaseModel):
    seconds: float = about("The median of `runs`.")
    runs: tuple[float, ...]
    machine: str = about("Its kind.")


class Report(BaseModel):
    submission: str
    assignment: str
    state: str = about("As in its receipt.")
    score: float | None = about("`earned` less `penalty`.")
    max_score: float | None
    partial: bool = about("The points leave out the `withheld` tests.")
    earned: float | None
    penalty: float
    lateness: str | None = about("How the penalty comes about. Null if it was on time.")
    note: str | None = about("Why it has no score.")
    output: str = about("About all of it, such as a compiler's errors.")
    stdout: str = about("The end of the grader's log, if you may see that.")
    tests: list[ShownTest] = about("Those that you may see now.")
    withheld: list[WithheldTests] = about("The others.")
    being_timed: bool = about("`contest` is still to come.")
    contest: ContestTime | None = about("Only if every test has passed.")
    columns: dict[str, float | str] = about("A grader's figures for the leaderboard.")


class FailureRate(BaseModel):
    name: str
    visibility: Visibility
    ran: int
    failed: int
    reason: str | None = about("The commonest.")
    example: str | None = about("A submission that failed for that reason.")


class FailureRates(BaseModel):
    tests: list[FailureRate] = about("Over the submissions that count, the most failed first.")
