"""An assignment's export: a row for each student, and a folder for each counted submission."""

import asyncio
import contextlib
import io
import re
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence

from rai_course.assignments.deadlines import iso_text
from rai_course.grading.reports import reports_of
from rai_course.results.overrides import score_of
from rai_course.results.spreadsheet import write_rows
from rai_course.results.standings import Result, Standings
from rai_course.sources.reader import BlobReader, File, SourceReader
from rai_shared.blobs import MissingBlob
from rai_shared.errors import Refusal
from rai_shared.models import output
from rai_shared.models.assignments import Submission, name_of
from rai_shared.models.blob_keys import log_key
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job
from rai_shared.models.output import Kind
from rai_shared.models.reports import Report
from rai_shared.store import Store
from rai_shared.units import counted

GRADES_FILE, INCOMPLETE_FILE = "grades.csv", "incomplete.txt"
_HEADINGS = (
    "username", "name", "email", "team", "status", "score", "late", "submitted_at", "submitted_by", "submissions",
    "first_score", "reruns", "best_late_score", "note", "job", "digest", "folder",
    "override_reason", "section", "lms_id", "sis_id",
    "deadline", "days_late", "free_days", "penalty", "max_score",
)  # fmt: skip
_CONTEST_HEADINGS = "seconds", "machine"
_REPORTS_AT_ONCE, _MOST_TESTS = 20, 1000


class Export:
    def __init__(self, store: Store, blobs: BlobReader, standings: Standings, people: Sequence[Participant]) -> None:
        self._store, self._blobs, self._standings = store, blobs, standings
        self.students = [each for each in people if not each.role.is_staff]
        results = [*standings.counted(), *filter(None, (standings.counted_for(each.name) for each in self.students))]
        self._results = list({result.submission.id: result for result in results}.values())
        self._submissions = [result.submission for result in self._results]
        self.folders = dict(_folder_names(self._submissions))  # by submission
        self.incomplete: dict[str, str] = {}  # by folder: why. It fills as the files are read

    async def grades(self) -> bytes:
        return await asyncio.to_thread(self._table, await self._scores_of_tests())

    def _table(self, tests: dict[str, dict[str, object]]) -> bytes:
        rows = [_row(student, self._standings, self.folders) for student in self.students]
        rows = [row | tests.get(str(row.get("job")), {}) for row in rows]
        of_tests = list(dict.fromkeys(heading for scores in tests.values() for heading in scores))[:_MOST_TESTS]
        headings = *_HEADINGS, *_CONTEST_HEADINGS * bool(self._standings.assignment.contest), *of_tests
        write_rows(text := io.StringIO(), [headings, *([row.get(each, "") for each in headings] for row in rows)])
        return text.getvalue().encode("utf-8-sig")

    async def _scores_of_tests(self) -> dict[str, dict[str, object]]:
        """By submission and heading. Reports are large, so only a few are in memory at a time."""
        scores: dict[str, dict[str, object]] = {}
        for start in range(0, len(self._results), _REPORTS_AT_ONCE):
            runs = {each.submission.id: each.best_run for each in self._results[start : start + _REPORTS_AT_ONCE]}
            reports = await reports_of(self._store, list(runs.values()))
            scores |= {job: dict(_test_cells(reports[run.id])) for job, run in runs.items() if run.id in reports}
        return scores

    async def files(self, most: float = float("inf")) -> AsyncIterator[File]:
        """A source that would take their number past `most` is left out."""
        yield File.of(GRADES_FILE, await self.grades())
        for submission in self._submissions:
            folder = self.folders[submission.id]
            with self._noting_loss(folder):
                async for file in self._work_of(submission, most):
                    most -= 1
                    content = file.content and self._as_far_as_kept(folder, file.content)
                    yield file._replace(path=f"{folder}/{file.path}", content=content)
        if self.incomplete:
            lines = (f"{folder} is incomplete: {why}.\n" for folder, why in self.incomplete.items())
            yield File.of(INCOMPLETE_FILE, "".join(lines).encode())

    async def _work_of(self, submission: Submission, most_files: float) -> AsyncIterator[File]:
        yield File("source", None)
        if submission.grade and (grader := await self._store.jobs.get(submission.grade.grader or "")):
            yield File("grader-output.txt", self._printed_by(grader))
        if not (job := await self._store.jobs.get(submission.id)):
            return
        yield File("output.txt", self._printed_by(job))
        reader = SourceReader(self._blobs)
        if len(entries := await reader.entries(job.source)) > most_files:
            raise ValueError("the export has too many files; get this one with `rai staff source`")
        for file in reader.files(entries):
            yield file._replace(path=f"source/{file.path}")
        if links := [f"{each.path} -> {each.target}\n" for each in entries if each.kind == "link"]:
            yield File.of("links.txt", "".join(links).encode(errors="surrogateescape"))

    async def _printed_by(self, job: Job) -> AsyncIterator[bytes]:
        """From the store and then from the blob, which is the way that the archiver moves it."""
        position = 0
        while (batches := await self._store.output.read(job.id, job.attempt, position, 1)) and batches[
            0
        ].first == position:
            yield _printed(output.decode(batches[0].frames))
            position = batches[0].end
        with contextlib.suppress(MissingBlob):
            async for chunks in output.decode_stream(self._blobs.read(log_key(job.id, job.attempt))):
                yield _printed([chunk for chunk in chunks if chunk.number >= position])

    async def _as_far_as_kept(self, folder: str, content: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        with self._noting_loss(folder):
            async for block in content:
                yield block

    @contextlib.contextmanager
    def _noting_loss(self, folder: str) -> Iterator[None]:
        try:
            yield
        except (MissingBlob, Refusal, ValueError) as error:  # the last for a damaged log
            self.incomplete[folder] = str(error).rstrip(".") or "its files are not kept"


def _printed(chunks: list[output.Chunk]) -> bytes:
    return b"".join(chunk.data for chunk in chunks if chunk.kind in (Kind.STDOUT, Kind.STDERR))


def _folder_names(submissions: list[Submission]) -> Iterator[tuple[str, str]]:
    taken = {GRADES_FILE, INCOMPLETE_FILE}
    for submission in submissions:
        name = re.sub(r"[^\w@.-]+", "_", name_of(submission.entrant))[:60].strip("._-") or "team"
        name += f"-{submission.id}" * (name.casefold() in taken)
        taken.add(name.casefold())
        yield submission.id, name


def _row(student: Participant, standings: Standings, folders: dict[str, str]) -> dict[str, object]:
    name, override = student.name, standings.assignment.override_for(student.name)
    row: dict[str, object] = student.membership.model_dump(include={"team", "section", "lms_id", "sis_id"}) | {
        "username": name,
        "name": student.user.full_name,
        "email": student.email,
        "score": score_of(name, standings),
        "override_reason": override and override.reason,
        "deadline": _time(standings.assignment.deadline_for(name, student.team), standings),
    }
    credited = standings.credited_to(name)
    if not (result := standings.counted_for(name)):
        return row | {"status": "missing", "submissions": 0, "note": "the user is disabled" * student.user.disabled}
    submission, grade = result.submission, result.submission.grade
    fastest = min(standings.teams[submission.entrant].entries, key=lambda each: each.order, default=None)
    best_late = standings.best(each for each in credited if each.is_late)
    return row | {
        "team": submission.team,
        "status": grade.state if grade else "pending",
        "late": "yes" if result.is_late else "no",
        "submitted_at": _time(submission.submitted_at, standings),
        "deadline": _time(result.deadline, standings),
        "days_late": result.lateness.days,
        "free_days": result.lateness.free_days,
        "penalty": 0 if override else result.penalty,
        "max_score": grade and grade.max_score,
        "seconds": fastest and fastest.figure,
        "machine": fastest and fastest.machine,
        "submitted_by": submission.owner,
        "submissions": len(credited),
        "first_score": grade and grade.score,
        "reruns": len(result.reruns),
        "best_late_score": best_late and best_late.score,
        "note": _note_on(result, credited),
        "job": submission.id,
        "digest": f"sha256:{submission.digest}",
        "folder": folders[submission.id],
    }


def _time(moment: float | None, standings: Standings) -> str:
    return iso_text(moment, standings.assignment.zone) if moment else ""


def _test_cells(report: Report) -> Iterator[tuple[str, object]]:
    """A grader may give several tests one name."""
    seen = Counter[str]()
    for test in report.tests:
        seen[name := f"test: {test.number} {test.name}" if test.number else f"test: {test.name}"] += 1
        outcome = "passed" if test.passed else "failed"
        yield name + f" ({seen[name]})" * (seen[name] > 1), outcome if test.score is None else test.score


def _note_on(counting: Result, credited: list[Result]) -> str:
    grade = counting.submission.grade
    own = counting.failure or (grade.note if grade and counting.score is None else "")
    others = sum(bool(each.failure) for each in credited if each is not counting)
    return "; ".join(filter(None, [own, f"grading failed for {counted(others, 'other submission')}" * bool(others)]))
