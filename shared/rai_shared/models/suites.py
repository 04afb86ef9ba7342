"""An assignment's tests as an executor gets them, and what it finds. Points and visibility are the course's matter."""

from typing import Literal

from rai_shared.models.record import Record

RESULT_NAME = "suite.json"  # a `SuiteResult`, and the only file in the zip of a job that runs a suite
CHECK_TIME = 60  # seconds


class Case(Record):
    """One test. It passes if its command exits with 0 within its limits, and its output is right."""

    name: str
    run: str  # for a shell that starts in a copy of the submission's /build
    args: tuple[str, ...] = ()  # are quoted, and follow `run`
    time: float
    stdin: str | None = None  # a file of the staff's source, as is `expect`
    files: tuple[tuple[str, str], ...] = ()  # files or folders of the staff's source, and where in /build they go
    output: str | None = None  # the file in /build that is judged in place of stdout
    expect: str | None = None
    tolerance: float | None = None  # by which a number may differ: absolute up to 1, and relative beyond
    check: str | None = None  # a command that judges the output in place of the comparison
    hidden: bool = False  # such tests run last, so that no other can learn anything from them

    @property
    def most_seconds(self) -> float:
        return self.time + (CHECK_TIME if self.check else 0)


class TimedCase(Record):
    case: Case
    runs: int


class Suite(Record):
    cases: tuple[Case, ...] = ()
    contest: TimedCase | None = None  # is run once every case has passed; its job must need a whole machine

    @property
    def most_seconds(self) -> float:
        timed = self.contest.runs * self.contest.case.most_seconds if self.contest else 0
        return timed + sum(case.most_seconds for case in self.cases)


class CaseResult(Record):
    """A submission can put its input into any field but the name."""

    name: str
    failure: str | None = None  # why it did not pass, such as "it reached its time limit of 2 s"
    seconds: float = 0
    first_line: int = 1  # the number of the line with which the next two start
    output: str = ""  # a few lines, around the first difference if there is one
    expected: str = ""
    errors: str = ""  # the end of its stderr
    remarks: str = ""  # the start of what `check` has printed on stdout


class Timing(Record):
    seconds: tuple[float, ...] = ()  # of each run
    machine: str = ""  # the kind on which they all ran, as its CPU and its GPUs
    failed: CaseResult | None = None  # a run that did not pass, after which there are no times


class SuiteResult(Record):
    version: Literal[1] = 1
    cases: tuple[CaseResult, ...] = ()  # in the suite's order
    contest: Timing | None = None  # none if a case has failed
