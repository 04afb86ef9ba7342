"""Reads a results.json into a report. A student's code has run beside its writer, so it may hold anything. No I/O."""

import json
import math
import re
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError, model_validator

from rai_course.grading.scorer import NoScore
from rai_shared.models.reports import Column, Report, ReportedTest, TextFormat, Visibility
from rai_shared.units import MIB, size_text

MAX_SIZE = 8 * MIB
MAX_TESTS = 1000
MAX_COLUMNS = 20
LONGEST_NAME = 200  # characters, as are the next two
LONGEST_OUTPUT = 20_000
ALL_OUTPUTS = 1_000_000  # of one file's tests, which share it evenly

GRADERS_FAULT = "the grader gave no usable result; the staff can see why, and have it graded again"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def _as_text(value: object) -> str:
    return _UNSTORABLE.sub("\ufffd", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _as_word(value: object) -> str:
    return _as_text(value).strip().lower()


def _as_format(value: object) -> str:
    """One that we do not know costs nobody a grade."""
    return word if (word := _as_word(value)) in get_args(TextFormat) else "text"


_Text = Annotated[str, BeforeValidator(_as_text)]
_Format = Annotated[TextFormat, BeforeValidator(_as_format)]
_Visibility = Annotated[Visibility, BeforeValidator(_as_word)]
_Points = Annotated[FiniteFloat, Field(ge=-1e12, le=1e12)]  # so that no sum of them is infinite


class _Object(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class _Test(_Object):
    name: _Text = ""
    number: _Text = ""
    score: _Points | None = None
    max_score: _Points | None = None
    status: Annotated[Literal["passed", "failed"], BeforeValidator(_as_word)] | None = None
    output: _Text = ""
    visibility: _Visibility | None = None
    name_format: _Format | None = None
    output_format: _Format | None = None

    @property
    def has_passed(self) -> bool:
        return self.status == "passed" if self.status else (self.score or 0) >= (self.max_score or 0)


class _Column(_Object):
    name: _Text
    value: Any = None  # gradescope-utils gives none where the test that sets it has failed
    order: Annotated[str, BeforeValidator(_as_word)] = "desc"


class _Results(_Object):
    score: _Points | None = None
    output: _Text = ""
    output_format: _Format = "text"
    test_name_format: _Format = "text"
    test_output_format: _Format = "text"
    visibility: _Visibility = Visibility.VISIBLE
    stdout_visibility: _Visibility = Visibility.HIDDEN
    tests: list[_Test] = Field([], max_length=MAX_TESTS, fail_fast=True)
    leaderboard: list[_Column] = Field([], max_length=MAX_COLUMNS, fail_fast=True)


def report_from(content: bytes, points: float | None = None) -> Report:
    """`points` is the most that it can give, where the assignment says so. Raises NoScore."""
    results = _parsed(content)
    score = results.score if results.score is not None else _sum([test.score for test in results.tests])
    if score is None:
        raise unusable("has no `score`, neither at its top nor in a test")
    longest_output = min(LONGEST_OUTPUT, ALL_OUTPUTS // max(sum(bool(test.output) for test in results.tests), 1))
    return Report(
        score=score,
        max_score=points or _sum([test.max_score for test in results.tests]),
        output=_cut(results.output, LONGEST_OUTPUT),
        output_format=results.output_format,
        stdout_visibility=results.stdout_visibility,
        tests=tuple(_reported(test, place, results, longest_output) for place, test in enumerate(results.tests, 1)),
        columns=tuple(_column(each) for each in results.leaderboard if each.value is not None),
    )


def unusable(how: str) -> NoScore:
    return NoScore(GRADERS_FAULT, f"the grader's /autograder/results/results.json {how}")


def _parsed(content: bytes) -> _Results:
    if len(content) > MAX_SIZE:
        raise unusable(f"is larger than {size_text(MAX_SIZE)}; cut the tests' output short")
    # A grader in shell copies a program's bytes and line breaks into its strings as they are.
    text = content.decode(json.detect_encoding(content), errors="replace")
    try:
        return _Results.model_validate(json.loads(text, strict=False))
    except json.JSONDecodeError as error:
        raise unusable(f"is not JSON ({error})" if text.strip() else "is empty") from None
    except ValidationError as error:
        raise unusable(_fault_in(error)) from None
    except (ValueError, RecursionError):
        raise unusable("is nested too deeply, or has a number of thousands of digits") from None


def _fault_in(error: ValidationError) -> str:
    first = error.errors(include_input=False)[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
    if first["type"] == "too_long":
        return f"has more than {first['ctx']['max_length']:,} entries in `{place}`"
    if first["type"] == "model_type":
        return f"has a `{place}` that is not an object" if place else 'is not an object, such as {"score": 10}'
    return f"has a wrong `{place}`: {first['msg'].replace('Input', 'it').replace('Field', 'it is')}"


def _reported(test: _Test, place: int, results: _Results, longest_output: int) -> ReportedTest:
    return ReportedTest(
        name=test.name[:LONGEST_NAME] or f"Test {test.number[:LONGEST_NAME] or place}",
        name_format=test.name_format or results.test_name_format,
        number=test.number[:LONGEST_NAME],
        passed=test.has_passed,
        score=test.score,
        max_score=test.max_score,
        visibility=test.visibility or results.visibility,
        output=_cut(test.output, longest_output),
        output_format=test.output_format or results.test_output_format,
    )


def _column(given: _Column) -> Column:
    is_number = type(given.value) in (int, float) and abs(given.value) < 1e300
    value = float(given.value) if is_number else _as_text(given.value)[:LONGEST_NAME]
    return Column(name=given.name[:LONGEST_NAME], value=value, order="asc" if given.order == "asc" else "desc")


def _sum(points: list[float | None]) -> float | None:
    given = [each for each in points if each is not None]
    return float(f"{math.fsum(given):.12g}") if given else None  # so that 0.1 + 0.2 ties with 0.3


def _cut(text: str, longest: int) -> str:
    """In the middle, since a traceback ends with its cause."""
    if len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters are left out]\n{text[-half:]}"
