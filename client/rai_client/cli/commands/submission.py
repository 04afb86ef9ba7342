"""`rai --submit`: from a folder to a receipt, and then to a score."""

from __future__ import annotations

import sys
from argparse import Namespace

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.course import Course
from rai_client.api.job_request import JobOptions
from rai_client.cli.console import GREEN, YELLOW, Console
from rai_client.cli.handlers import print_answer, refuse_flags
from rai_client.cli.job_output import conclude, follow
from rai_client.cli.report_text import contest_text, report_text, score_text
from rai_client.errors import Failure
from rai_client.project.folder import Project


def hand_in(client: Client, options: JobOptions, arguments: Namespace, console: Console) -> int:
    refuse_flags(arguments, "--submit, since a submission is one job", "--array", "--sweep")
    course, project = Course(client), Project(arguments.path, arguments.output)
    assignment, job = course.hand_in(arguments.submit, project, arguments.spec, options)
    receipt = course.receipt(job.id)
    console.say(_receipt_text(receipt, assignment), YELLOW if receipt["late"] else GREEN)
    if arguments.detach:
        return print_answer(arguments, job.record | {"submission": receipt}, job.id)
    try:
        follow(job, arguments, console)
        if assignment["graded"]:
            console.say("Waiting for the grader. You may leave with Ctrl-C.")
        receipt = course.wait_for_grade(receipt)
    except (KeyboardInterrupt, Failure):
        console.say(f"Your submission stands. `rai submitted` shows its score; `rai cancel {job.id}` withdraws it.")
        raise
    report = course.report_for(receipt)
    status = conclude(job, arguments, console, submission=receipt, grade=report)
    _explain(report, receipt, console)
    if report["being_timed"]:
        console.say("Waiting for the contest's runs. You may leave with Ctrl-C; `rai grade` will show your time.")
        course.wait_for_grade(receipt | {"being_timed": True}, timed=True)
        timed = course.report(job.id)
        console.say(contest_text(timed) or "It got no time in the contest. `rai grade` says why.")
    return status


def _explain(report: Json, receipt: Json, console: Console) -> None:
    if text := report_text(report):
        print(f"\n{text}\n", file=sys.stderr)
    if report["note"]:
        console.say(score_text(report), YELLOW)
    elif report["score"] is not None or report["partial"]:
        is_flawless = all(test["passed"] for test in report["tests"])
        console.say(f"{score_text(report)} {_standing(receipt)}", GREEN if is_flawless else YELLOW)


def _receipt_text(receipt: Json, assignment: Json) -> str:
    deadline = assignment["deadline"] and formatting.local_time(assignment["deadline"], with_zone=True)
    facts = {
        "course": assignment.get("course") != "default" and assignment.get("course"),
        "job": receipt["id"],
        "accepted": formatting.local_time(receipt["submitted_at"], with_zone=True),
        "deadline": deadline and f"{deadline}, so it is {'LATE' if receipt['late'] else 'on time'}",
        "team": receipt["members"] != [receipt["team"]] and f"{receipt['team']} ({', '.join(receipt['members'])})",
        "digest": f"sha256:{receipt['digest']}",
    }
    lines = formatting.facts({name: value for name, value in facts.items() if value}).splitlines()
    return "\n  ".join([f"Receipt for {assignment['name']}", *lines])


def _standing(receipt: Json) -> str:
    if receipt.get("partial"):
        return f"{'It' if receipt['counts'] else 'Another'} counts so far; the hidden tests may change that."
    return "This is the submission that counts." if receipt["counts"] else "`rai submitted` shows which counts."
