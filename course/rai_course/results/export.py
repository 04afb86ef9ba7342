"""The gradebook: a row for each student, and a folder for each counted submission."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from rai_course.assignments.deadlines import iso_text
from rai_course.lookup import course_named, participants_of
from rai_course.results.spreadsheet import write_rows
from rai_course.results.standings import Result, Standings
from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.models import output
from rai_shared.models.blob_keys import log_key
from rai_shared.models.course import Submission, name_of
from rai_shared.models.courses import Participant
from rai_shared.models.output import Kind
from rai_shared.models.sources import manifest_key, pack_key, read_manifest
from rai_shared.store import Store
from rai_shared.units import MIB, counted

GRADES_FILE = "grades.csv"
_HEADINGS = (
    "username", "name", "email", "team", "status", "score", "late", "submitted_at", "submitted_by", "submissions",
    "first_score", "reruns", "best_late_score", "note", "job", "digest", "folder",
)  # fmt: skip


class Export(NamedTuple):
    students: int
    folders: int
    incomplete: dict[str, str]  # by folder: why


async def write_export(store: Store, blobs: Blobs, standings: Standings, target: Path) -> Export:
    course = await course_named(store, standings.assignment.course)
    students = [each for each in await participants_of(store, course) if not each.role.is_staff]
    results = [*standings.counted(), *filter(None, (standings.counted_for(user.name) for user in students))]
    submissions = {result.submission.id: result.submission for result in results}
    folders = dict(_folder_names(list(submissions.values())))

    with (target / GRADES_FILE).open("w", encoding="utf-8-sig", newline="") as file:
        rows = (_row(user, standings, folders) for user in students)
        write_rows(file, [_HEADINGS, *([row.get(heading, "") for heading in _HEADINGS] for row in rows)])
    incomplete = {}
    for submission in submissions.values():
        try:
            await _write_work(store, blobs, submission, target / folders[submission.id])
        except (MissingBlob, OSError, ValueError) as error:  # the last for a damaged log
            incomplete[folders[submission.id]] = str(error) or "its files are not kept"
    return Export(len(students), len(folders), incomplete)


def _folder_names(submissions: list[Submission]) -> Iterator[tuple[str, str]]:
    taken = {GRADES_FILE}
    for submission in submissions:
        name = re.sub(r"[^\w@.-]+", "_", name_of(submission.entrant))[:60].strip("._-") or "team"
        name += f"-{submission.id}" * (name.casefold() in taken)
        taken.add(name.casefold())
        yield submission.id, name


def _row(student: Participant, standings: Standings, folders: dict[str, str]) -> dict[str, object]:
    user = student.user
    row: dict[str, object] = {"username": user.name, "name": user.full_name, "email": user.email, "team": student.team}
    credited = standings.credited_to(user.name)
    if not (result := standings.counted_for(user.name)):
        return row | {"status": "missing", "submissions": 0, "note": "the user is disabled" * user.disabled}
    submission, grade = result.submission, result.submission.grade
    return row | {
        "team": submission.team,
        "status": grade.state if grade else "pending",
        "score": result.score,
        "late": "yes" if result.is_late else "no",
        "submitted_at": iso_text(submission.submitted_at, standings.assignment.zone),
        "submitted_by": submission.owner,
        "submissions": len(credited),
        "first_score": grade and grade.score,
        "reruns": len(result.reruns),
        "best_late_score": _score_of(standings.best(each for each in credited if each.is_late)),
        "note": _note_on(result, credited),
        "job": submission.id,
        "digest": f"sha256:{submission.digest}",
        "folder": folders[submission.id],
    }


def _note_on(counting: Result, credited: list[Result]) -> str:
    grade = counting.submission.grade
    own = counting.failure or (grade.note if grade and counting.score is None else "")
    others = sum(bool(each.failure) for each in credited if each is not counting)
    return "; ".join(filter(None, [own, f"grading failed for {counted(others, 'other submission')}" * bool(others)]))


def _score_of(result: Result | None) -> float | None:
    return result.score if result else None


async def _write_work(store: Store, blobs: Blobs, submission: Submission, folder: Path) -> None:
    logs = {"output.txt": submission.id, "grader-output.txt": submission.grade and submission.grade.grader}
    await asyncio.to_thread((folder / "source").mkdir, parents=True)
    for name, job_id in logs.items():
        if job := await store.jobs.get(job_id or ""):
            with (folder / name).open("wb") as file:
                async for chunks in _output(store, blobs, job.id, job.attempt):
                    file.writelines(chunk.data for chunk in chunks if chunk.kind in (Kind.STDOUT, Kind.STDERR))
            if job.id == submission.id:
                await asyncio.to_thread(_write_source, blobs, job.source, folder)


async def _output(store: Store, blobs: Blobs, job_id: str, attempt: int) -> AsyncIterator[list[output.Chunk]]:
    """From the store and then from the blob, which is the way that the archiver moves it."""
    position = 0
    while (batches := await store.output.read(job_id, attempt, position, 1)) and batches[0].first == position:
        yield output.decode(batches[0].frames)
        position = batches[0].end
    with contextlib.suppress(MissingBlob):
        async for chunks in output.decode_stream(blobs.read(log_key(job_id, attempt))):
            yield [chunk for chunk in chunks if chunk.number >= position]


def _write_source(blobs: Blobs, source_id: str, folder: Path) -> None:
    """Links are listed and not made: on the staff's machine, one could lead anywhere."""
    links = []
    with contextlib.ExitStack() as stack:
        packs: dict[str, IO[bytes]] = {}
        for entry in read_manifest(stack.enter_context(blobs.open(manifest_key(source_id)))):
            path = folder / "source" / entry.path
            if entry.kind == "link":
                links.append(f"{entry.path} -> {entry.target}\n")
            elif entry.kind == "folder":
                path.mkdir(exist_ok=True)
            else:
                if entry.pack not in packs:
                    packs[entry.pack] = stack.enter_context(blobs.open(pack_key(entry.pack)))
                packs[entry.pack].seek(entry.offset)
                with path.open("xb") as file:
                    for start in range(0, entry.size, MIB):
                        file.write(packs[entry.pack].read(min(MIB, entry.size - start)))
                path.chmod(entry.mode & 0o755)
    if links:
        (folder / "links.txt").write_text("".join(links), errors="surrogateescape")
