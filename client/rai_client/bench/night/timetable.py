"""The night from its first open page to its last grade. Each page and each submission has a thread."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Callable

from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.course import Course
from rai_client.bench.night.findings import Findings
from rai_client.bench.night.people import OpenPage, Student, View, Work
from rai_client.profile import Profile

PAGES_OPENED_A_SECOND = 50
_ON_THE_LEADERBOARD = 4  # one student in so many; the others look at the assignment
_PATIENCE = 600  # seconds: for a deadline that is near, and for the last grade
_LAST_BEGINS = 1  # seconds before such a deadline
# Each thread that waits for the GIL wakes up this often. At the usual 5ms, thousands would do nothing else.
_SWITCH_INTERVAL = 1


class Night:
    """`staff` watches the gradebook, and afterwards asks when each grader had ended."""

    def __init__(self, staff: Client, assignment: Json, profiles: Sequence[Profile], work: Work) -> None:
        self._staff, self._assignment, self._work = staff, assignment, work
        self._findings, self._is_over = Findings(len(profiles)), threading.Event()
        self._students = [Student(each._replace(course=assignment["course"]), self._findings) for each in profiles]

    def play(self, seconds: float) -> None:
        """The students begin to hand in evenly over so many."""
        sys.setswitchinterval(_SWITCH_INTERVAL)
        say, students = self._staff.reporter.say, self._students
        say(f"Pages to open: {len(students):,}.")
        self._open_pages()
        first_at, threads = self._first_at(seconds), []
        say(f"The students hand in over {seconds:g}s, beginning in {max(first_at - time.time(), 0):.0f}s.")
        for number, student in enumerate(students, 1):
            time.sleep(max(first_at + seconds * number / len(students) - time.time(), 0))
            threads.append(_started(student.hand_in, self._work))
        say("Waiting for the last grade. Ctrl-C reports what there is.")
        given_up_at = time.monotonic() + _PATIENCE
        for thread in threads:
            thread.join(max(given_up_at - time.monotonic(), 0))

    def conclude(self) -> Json:
        self._is_over.set()
        findings, accepted = self._findings, [(each, each.receipt) for each in self._students if each.receipt]
        # The quickest stamp tells how far the service's clock is ahead of ours, and errs against the service.
        ahead = min((_seconds(receipt["submitted_at"]) - each.began_at for each, receipt in accepted), default=0)
        for student, receipt in accepted:
            findings.wrongly_late += receipt["late"] and student.began_at + ahead <= _seconds(receipt["deadline"])
            if student.graded_at:
                findings.graded += 1
                findings.waits["grade_shown"].append(student.graded_at + ahead - self._end_of_grader(receipt))
        return findings.as_document()

    def _open_pages(self) -> None:
        course, name = self._assignment["course"], self._assignment["name"]
        own, board = f"/v1/assignments/{name}?course={course}", f"/v1/assignments/{name}/ranking?course={course}"
        receipts = f"/v1/submissions?course={course}&assignment={name}"
        assignment = View("assignment", [own, receipts], shows_standings=False)
        leaderboard = View("leaderboard", [board, own], shows_standings=True)
        gradebook = View("gradebook", [f"/v1/courses/{course}/gradebook"], shows_standings=True)
        is_shown = self._assignment["leaderboard"] != "hidden"
        self._open(self._staff.profile._replace(course=course), gradebook)
        for number, student in enumerate(self._students):
            self._open(student.profile, leaderboard if is_shown and not number % _ON_THE_LEADERBOARD else assignment)
            time.sleep(1 / PAGES_OPENED_A_SECOND)

    def _open(self, profile: Profile, view: View) -> None:
        _started(OpenPage(profile, view, self._findings).stay_open, self._is_over)

    def _first_at(self, seconds: float) -> float:
        now, deadline = time.time(), self._assignment["class_deadline"]
        just_in_time = _seconds(deadline) - _LAST_BEGINS - seconds if deadline else now
        return just_in_time if now < just_in_time < now + _PATIENCE else now

    def _end_of_grader(self, receipt: Json) -> float:
        """Without a grader, the end of the submission's own job."""
        grader = Course(self._staff).receipt(receipt["id"])["grader"]
        return _seconds(self._staff.job(grader or receipt["id"]).record["ended_at"])


def _started(action: Callable[..., None], *arguments: Any) -> threading.Thread:
    (thread := threading.Thread(target=action, args=arguments, daemon=True)).start()
    return thread


def _seconds(instant: str) -> float:
    return datetime.fromisoformat(instant.replace("Z", "+00:00")).timestamp()
