"""`rai grade`: how a submission came by its score."""

from __future__ import annotations

from argparse import Namespace

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.course import Course
from rai_client.cli.console import Console
from rai_client.cli.handlers import print_answer, with_client
from rai_client.cli.report_text import report_text, score_text
from rai_client.errors import Failure


@with_client
def grade(client: Client, arguments: Namespace, console: Console) -> int:
    course = Course(client)
    assignment = course.assignment(arguments.assignment)
    name, standing = assignment["name"], assignment["standing"]
    if arguments.job:
        report = course.report(_submission_named(course, assignment, arguments.job))
        if report["assignment"] != name:
            raise Failure(f"{arguments.job} was handed in for {report['assignment']}, and not for {name}.")
        return print_answer(arguments, report, _text(report, f"Submission {report['submission']}."))

    answer: Json = {"assignment": name, "submission": None, "max_score": None, "tests": []}
    lines = []
    if standing["submission"]:
        answer = course.report(standing["submission"])
        so_far = " so far; the hidden tests may change that" * answer["partial"]
        lines.append(_text(answer, f"Submission {answer['submission']} counts{so_far}."))
    if override := standing["override"]:
        answer |= {"score": override["score"]}
        reason = formatting.printable(" ".join(override["reason"].split()))
        lines.append(f"The staff have set your score to {formatting.score(override['score'])}: {reason}")
    if not lines:
        raise Failure(f"No submission of yours counts for {name}. `rai submitted` lists those that you have made.")
    return print_answer(arguments, answer | {"override": override}, "\n".join(lines))


def _submission_named(course: Course, assignment: Json, name: str) -> str:
    """`last`, or the start of the id of one of the team's. Staff give a whole id."""
    own = [
        each["id"]
        for each in course.receipts()
        if (each["course"], each["assignment"]) == (assignment["course"], assignment["name"])
    ]
    found = own[:1] if name == "last" else [each for each in own if each.startswith(name)]
    if len(found) > 1:
        raise Failure(f"{name} is the start of {len(found)} submissions. Give more of the id.")
    if not (found or (name.isascii() and name.isalnum())):
        raise Failure(f"{name!r} is not a submission's id. `rai submitted` lists yours.")
    return str(found[0]) if found else name


def _text(report: Json, which: str) -> str:
    return "\n\n".join(filter(None, [report_text(report), f"{score_text(report)} {which}"]))
