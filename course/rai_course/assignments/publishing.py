"""Publishes an assignment, or changes the one that has its name."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rai_course.actor import Actor
from rai_course.assignments.autograder import with_scripts
from rai_course.assignments.cases import paths_of
from rai_course.assignments.ceilings import held_to_ceilings
from rai_course.assignments.changes import Revision, revise
from rai_course.assignments.deadlines import due_text, moment_text
from rai_course.assignments.extensions import deadlines_in, extended, record_extensions
from rai_course.assignments.reader import Described
from rai_course.assignments.writer import fingerprint_of, rules_of
from rai_course.grading.graders import require_able_executor
from rai_course.grading.gradescope.setup import start_setup
from rai_course.grading.reruns import retry_failures
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment, StaffFiles
from rai_shared.models.jobs import Job
from rai_shared.models.sources import Source
from rai_shared.units import DAY

UNPUBLISHED = ""  # the fingerprint of an assignment that does not exist yet
_FOR_EVER = 36500 * DAY


class Folder(NamedTuple):
    """One that the file names, as it has been uploaded."""

    source: Source
    digest: str
    missing: Sequence[str] = ()  # of the places that it was examined for
    autograder_scripts: Sequence[str] = ()


class Publication(NamedTuple):
    before: Assignment | None
    after: Assignment
    warnings: list[str]
    retried: int = 0  # runs whose grader or job had failed
    setup: Job | None = None  # that runs its autograder's setup.sh now

    @property
    def changed_keys(self) -> list[str]:
        """As the file names them."""
        if not self.before:
            return []
        before, after = rules_of(self.before), rules_of(self.after)
        keys = [key for key in after | before if before.get(key) != after.get(key)]
        return keys + ["extensions"] * (self.before.extensions != self.after.extensions)

    @property
    def needs_a_regrade(self) -> bool:
        return _way_of_grading(self.before or self.after) != _way_of_grading(self.after)

    @property
    def summary(self) -> str:
        if not self.before:
            return f"{self.after.name} is published, {due_text(self.after)}."
        return f"{self.after.name} is {due_text(self.after)}. Changed: {', '.join(self.changed_keys) or 'nothing'}."

    @property
    def preview(self) -> str:
        """The summary of a dry run."""
        if not self.before:
            return f"{self.after.name} would be published, {due_text(self.after)}."
        regrade = " Every submission would be graded again." * self.needs_a_regrade
        return f"In {self.after.name}, this would change: {', '.join(self.changed_keys) or 'nothing'}.{regrade}"


async def publish(
    actor: Actor,
    described: Described,
    folders: Mapping[str, Folder],
    test_files: Folder | None = None,
    *,
    based_on: str | None = None,
    dry_run: bool = False,
) -> Publication:
    """`folders` go by their paths in the file. With `based_on`, the stored one must still have that fingerprint."""
    store, wanted = actor.store, described.assignment.but(course=actor.course.name)
    folder = folders.get(described.grader_folder or "")

    def in_place_of(stored: Assignment | None) -> Assignment:
        if based_on not in (None, fingerprint_of(stored) if stored else UNPUBLISHED):
            raise Refusal(409, f"Someone has changed {wanted.name} meanwhile. Look at it again, and redo your change.")
        new = _with_test_files(_with_files(wanted, described.grader_folder, folder, stored), test_files, stored)
        if not actor.is_operator:
            new = held_to_ceilings(new, actor.course, actor.settings)
        return _keeping_exceptions(new, stored) if stored else new

    before = await store.assignments.get(course=wanted.course, name=wanted.name)
    after = in_place_of(before)
    planned = Publication(before, after, [*described.warnings, *_doubts(before, after)])
    if not before or planned.needs_a_regrade:
        await require_able_executor(store, actor.settings, after)
    if dry_run:
        return planned
    for sent, kept in (folder, after.grading), (test_files, after.test_files):
        if sent and kept and kept.source == sent.source.id:
            await store.expiry.keep(sent.source.blob_keys, time.time() + _FOR_EVER)
    if before or not await store.assignments.add(after):
        before, after = await revise(store, wanted, in_place_of)

    setup = await start_setup(store, actor.settings, after)
    done = Publication(before, after, [*described.warnings, *_doubts(before, after)], setup=setup)
    if done.needs_a_regrade:
        await store.submissions.request_regrade(after)
    await _record(actor, done)
    return done._replace(retried=len(await retry_failures(store, await actor.standings(after.name))))


def needed_places(assignment: Assignment) -> list[str]:
    """Among the files of its tests."""
    return [each.place for each in paths_of(assignment.tests) if not each.is_optional]


def _way_of_grading(assignment: Assignment) -> object:
    return assignment.grading, assignment.scoring, assignment.tests, assignment.test_files, assignment.contest


def _with_files(wanted: Assignment, path: str | None, folder: Folder | None, stored: Assignment | None) -> Assignment:
    """The stored files stay if none are sent, or the same ones, so that nothing is graded again."""
    if not (path and wanted.grading):
        return wanted
    earlier = stored.grading if stored else None
    if earlier and earlier.source and (not folder or folder.digest == earlier.digest):
        grading = wanted.grading.but(source=earlier.source, digest=earlier.digest)
    elif folder:
        grading = wanted.grading.but(source=folder.source.id, digest=folder.digest)
    else:
        raise Refusal(422, f"The grader's files are in the folder {path}. Send that folder with the file.")
    return wanted.but(grading=with_scripts(grading, path, folder.autograder_scripts if folder else None, earlier))


def _with_test_files(wanted: Assignment, sent: Folder | None, stored: Assignment | None) -> Assignment:
    """As with a grader's."""
    if not paths_of(wanted.tests):
        return wanted
    earlier = stored.test_files if stored else None
    kept = needed_places(stored) if stored else []
    if missing := sent.missing if sent else [each for each in needed_places(wanted) if each not in kept]:
        raise Refusal(422, f"The tests need {', '.join(missing[:5])}. Send that with the assignment's file.")
    if not sent or (earlier and earlier.digest == sent.digest):
        return wanted.but(test_files=earlier)
    return wanted.but(test_files=StaffFiles(source=sent.source.id, digest=sent.digest))


def _keeping_exceptions(wanted: Assignment, stored: Assignment) -> Assignment:
    kept = wanted.but(revision=stored.revision, extensions=stored.extensions, overrides=stored.overrides)
    return extended(kept.but(grades_published=stored.grades_published), *wanted.extensions)


def _doubts(before: Assignment | None, after: Assignment) -> Iterator[str]:
    if after.deadline and after.deadline < time.time():
        is_closed = after.late and after.late.until and after.late.until < time.time()
        yield f"the deadline has passed, so new submissions are {'refused' if is_closed else 'late'}."
    now = deadlines_in(after)
    for each in before.extensions if before else ():
        if now[each.entrant] < each.deadline:
            until = moment_text(now[each.entrant], after.zone)
            yield f"the file shortens the extension of the {each.entrant}, to {until}."


async def _record(actor: Actor, done: Publication) -> None:
    name, after = done.after.name, rules_of(done.after)
    if not done.before:
        await actor.record("publish", done.summary, assignment=name, after=after)
    elif keys := [key for key in done.changed_keys if key != "extensions"]:
        was, now = ({key: rules.get(key) for key in keys} for rules in (rules_of(done.before), after))
        await actor.record("change", done.summary, assignment=name, before=was, after=now)
    await record_extensions(actor, Revision(done.before or done.after.but(extensions=()), done.after))
