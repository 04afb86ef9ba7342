"""`raid backup` and `raid restore`: one tar, written and read through the ports, so it fits any adapter.

Its members, in order: `backup.json`, `users.jsonl`, `courses.jsonl`, `audit_log.jsonl`, `credentials.jsonl`,
`secrets.jsonl`, `output/JOB/ATTEMPT/FIRST-END`, `blobs/UNTIL/KEY`, `volumes.jsonl`, `versions.jsonl`, `shares.jsonl`,
`images.jsonl`, `sources.jsonl`, `groups.jsonl`, `job_metrics.jsonl`, `assignments.jsonl`, `jobs.jsonl`,
`reports.jsonl`, `submissions.jsonl` and `end`, so that no record is there before what it names.
"""

import argparse
import io
import math
import os
import secrets
import sys
import tarfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from itertools import islice
from pathlib import Path
from typing import IO, Any

from pydantic import Field, ValidationError

from rai_admin.bootstrap.adapters import open_blobs
from rai_admin.commands.declaration import Commands, add_command, on_store
from rai_course.grading.reports import reports_named_by
from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.errors import Misconfigured
from rai_shared.models.assignments import Assignment, Submission
from rai_shared.models.audit import AuditEntry
from rai_shared.models.blob_keys import subject_of
from rai_shared.models.courses import Course
from rai_shared.models.credentials import Credential
from rai_shared.models.fleet import SharedImage
from rai_shared.models.job_metrics import JobMetrics
from rai_shared.models.jobs import Group, Job
from rai_shared.models.output import Batch
from rai_shared.models.record import Record
from rai_shared.models.reports import Report
from rai_shared.models.secrets import Secret
from rai_shared.models.sources import Source
from rai_shared.models.users import SERVICE_OWNERS, User
from rai_shared.models.volumes import EarlierVersion, Share, Volume, volume_id_in
from rai_shared.scratch import blocks_of, scratch_file
from rai_shared.settings import Settings
from rai_shared.store import FORMAT, Store
from rai_shared.store.ports import ALL, JOBS_AT_ONCE
from rai_shared.units import DAY, counted

_REPORTS_AT_ONCE = 50


class Header(Record):
    version: int = Field(FORMAT, le=FORMAT)  # of the store that it was made of
    signing_key: str


def add_commands(commands: Commands) -> None:
    for name, summary, command in (
        ("backup", "write users, jobs, results and volumes to a file", backup),
        ("restore", "read such a file", restore),
    ):
        add_command(commands, name, summary, on_store(command)).add_argument("file", type=Path, metavar="FILE")


async def backup(store: Store, settings: Settings, arguments: argparse.Namespace) -> int:
    target: Path = arguments.file
    partial = target.with_name(target.name + ".part")
    try:
        # For its owner alone: it holds the signing key and every user's work.
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:  # noqa: ASYNC230
            with tarfile.open(fileobj=file, mode="w") as tar:
                counts = await _Writer(store, open_blobs(settings), tar, target.parent).write()
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    print(f"Wrote {_summary(counts)} to {target}.")
    if counts["missing"]:
        lack = f"{counted(counts['missing'], 'blob')} that the store lists could not be found"
        print(f"{lack}. Run this where the archiver's data folder or S3 settings are at hand.", file=sys.stderr)
    return int(counts["missing"] > counts["blob"])


async def restore(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    """Safe to repeat, so one that was interrupted is simply run again."""
    try:
        with tarfile.open(arguments.file) as tar:
            if tar.getnames()[:1] + tar.getnames()[-1:] != ["backup.json", "end"]:
                raise tarfile.ReadError("its first or last member is missing")
            counts = await _Reader(store, open_blobs(settings)).read(tar)
    except (tarfile.TarError, EOFError):
        raise Misconfigured(f"{arguments.file} is not a whole backup. Copy it again, or make a new one.") from None
    except ValidationError:
        raise Misconfigured(f"{arguments.file} is damaged, or from a newer release than this one.") from None
    print(f"Restored {_summary(counts)}. Restart any service that is running, so that it reads the signing key.")


def _summary(counts: Counter[str]) -> str:
    return ", ".join(counted(counts[kind], kind) for kind in ("user", "job", "blob"))


class _Writer:
    """Reads submissions, jobs, output and blobs: the order in which a running service moves things along."""

    def __init__(self, store: Store, blobs: Blobs, tar: tarfile.TarFile, scratch: Path) -> None:
        self._store, self._blobs, self._tar, self._scratch = store, blobs, tar, scratch
        self._counts: Counter[str] = Counter()

    async def write(self) -> Counter[str]:
        users = await self._store.users.find()
        self._counts["user"] = len(users)
        header = Header(signing_key=await self._store.deployment.signing_key(secrets.token_hex(32)))
        self._add("backup.json", io.BytesIO(_line(header)))
        self._add("users.jsonl", io.BytesIO(b"".join(map(_line, users))))
        self._add("courses.jsonl", io.BytesIO(b"".join(map(_line, await self._store.courses.find()))))
        self._add("audit_log.jsonl", io.BytesIO(b"".join(map(_line, await self._store.audit_log.find()))))
        self._add("credentials.jsonl", io.BytesIO(b"".join(map(_line, await self._store.credentials.find()))))
        self._add("secrets.jsonl", io.BytesIO(b"".join(map(_line, await self._store.secrets.find()))))
        assignments = await self._store.assignments.find()
        with (
            scratch_file(self._scratch) as submissions,
            scratch_file(self._scratch) as reports,
            scratch_file(self._scratch) as jobs,
            scratch_file(self._scratch) as sources,
        ):
            for assignment in assignments:
                found = await self._store.submissions.find(course=assignment.course, assignment=assignment.name)
                await self._write_graded(found, submissions, reports)
            unfinished = set()
            for owner in (*(user.name for user in users), *SERVICE_OWNERS):
                async for job in self._store.jobs_of(owner):
                    if not job.state.is_final:
                        unfinished.add(job.id)
                        job = job.queued_again()
                    jobs.write(_line(job))
                    self._counts["job"] += 1
                sources.writelines(map(_line, await self._store.sources.latest(ALL, owner=owner)))
            await self._add_output(leave_out=unfinished)
            await self._add_blobs(leave_out=unfinished)
            await self._add_volumes()
            self._add("images.jsonl", io.BytesIO(b"".join(map(_line, await self._store.shared_images.find()))))
            self._add("sources.jsonl", sources)
            groups = [group for user in users for group in await self._store.groups.latest(ALL, owner=user.name)]
            self._add("groups.jsonl", io.BytesIO(b"".join(map(_line, groups))))
            await self._add_job_metrics(users, leave_out=unfinished)
            self._add("assignments.jsonl", io.BytesIO(b"".join(map(_line, assignments))))
            self._add("jobs.jsonl", jobs)
            self._add("reports.jsonl", reports)
            self._add("submissions.jsonl", submissions)
        self._add("end", io.BytesIO())
        return self._counts

    async def _write_graded(self, found: list[Submission], submissions: IO[bytes], reports: IO[bytes]) -> None:
        """One whose report a regrade has replaced meanwhile is graded again after a restore."""
        for start in range(0, len(found), _REPORTS_AT_ONCE):
            named = {each: reports_named_by(each) for each in found[start : start + _REPORTS_AT_ONCE]}
            stored = await self._store.reports.get_many([key for keys in named.values() for key in keys])
            reports.writelines(map(_line, stored))
            ids = {report.id for report in stored}
            submissions.writelines(
                _line(each if keys <= ids else each.but(regrade=True)) for each, keys in named.items()
            )

    async def _add_job_metrics(self, users: list[User], leave_out: set[str]) -> None:
        with scratch_file(self._scratch) as lines:
            for user in users:
                found = await self._store.job_metrics.find(owner=user.name)
                lines.writelines(_line(each) for each in found if each.id.partition("-")[0] not in leave_out)
            self._add("job_metrics.jsonl", lines)

    async def _add_output(self, leave_out: set[str]) -> None:
        for job_id, attempt in await self._store.output.attempts():
            position, is_wanted = 0, job_id.partition(".")[0] not in leave_out  # also what lies beside its log
            while is_wanted and (batches := await self._store.output.read(job_id, attempt, position, 16)):
                for first, position, frames in batches:
                    self._add(f"output/{job_id}/{attempt}/{first}-{position}", io.BytesIO(frames))

    async def _add_blobs(self, leave_out: set[str]) -> None:
        """A job that was unfinished will run again, and must not find the results of this run in its place."""
        for key, until in await self._store.expiry.due(math.inf, ALL):
            if until > time.time() and subject_of(key) not in leave_out and not volume_id_in(key):
                await self._add_blob(key, until)

    async def _add_volumes(self) -> None:
        """Without unfinished uploads. A current version's blobs are taken also if they seem to have expired."""
        volumes = [volume.but(parts=()) for volume in await self._store.volumes.find()]
        earlier = [each for each in await self._store.earlier_versions.find() if each.kept_until > time.time()]
        shares = await self._store.shares.find()
        blobs = {key: time.time() for volume in volumes for key in volume.current.blob_keys}
        for version in sorted(earlier, key=lambda each: each.kept_until):
            blobs |= dict.fromkeys(version.blob_keys, version.kept_until)
        for key, until in blobs.items():
            await self._add_blob(key, until)
        for name, records in ("volumes", volumes), ("versions", earlier), ("shares", shares):
            self._add(f"{name}.jsonl", io.BytesIO(b"".join(map(_line, records))))

    async def _add_blob(self, key: str, until: float) -> None:
        with scratch_file(self._scratch) as copy:
            try:
                async for block in self._blobs.read(key):
                    copy.write(block)
            except MissingBlob:
                self._counts["missing"] += 1
                return
            self._add(f"blobs/{math.ceil(until)}/{key}", copy)
            self._counts["blob"] += 1

    def _add(self, name: str, content: IO[bytes]) -> None:
        info = tarfile.TarInfo(name)
        info.size, info.mode, info.mtime = content.seek(0, os.SEEK_END), 0o600, int(time.time())
        content.seek(0)
        self._tar.addfile(info, content)


class _Reader:
    def __init__(self, store: Store, blobs: Blobs) -> None:
        self._store, self._blobs = store, blobs
        self._lists: dict[str, tuple[type[Record], Callable[[Any], Awaitable[object]]]] = {
            "courses.jsonl": (Course, store.courses.put),
            "audit_log.jsonl": (AuditEntry, store.audit_log.put),
            "credentials.jsonl": (Credential, store.credentials.add),
            "secrets.jsonl": (Secret, store.secrets.put),
            "volumes.jsonl": (Volume, store.volumes.add),
            "versions.jsonl": (EarlierVersion, store.earlier_versions.put),
            "shares.jsonl": (Share, store.shares.put),
            "images.jsonl": (SharedImage, store.shared_images.put),
            "sources.jsonl": (Source, store.sources.put),
            "groups.jsonl": (Group, store.groups.add),
            "job_metrics.jsonl": (JobMetrics, store.job_metrics.put),
            "assignments.jsonl": (Assignment, store.assignments.add),
            "reports.jsonl": (Report, store.reports.put),
            "submissions.jsonl": (Submission, store.submissions.add),
        }
        self._counts: Counter[str] = Counter()

    async def read(self, tar: tarfile.TarFile) -> Counter[str]:
        for member in tar:
            content = tar.extractfile(member) or io.BytesIO()
            match member.name.split("/"):
                case ["backup.json"]:
                    header = Header.model_validate_json(content.read())
                case ["users.jsonl"]:
                    await self._add_users([User.model_validate_json(line) for line in content])
                    await self._store.deployment.replace_signing_key(header.signing_key)
                case ["output", job_id, attempt, numbers]:
                    first, end = map(int, numbers.split("-"))
                    await self._store.output.add(job_id, int(attempt), Batch(first, end, content.read()))
                case ["blobs", until, folder, name]:
                    # A running archiver must not delete a volume's blob before the volume is there to list it.
                    least = time.time() + DAY if volume_id_in(key := f"{folder}/{name}") else 0
                    await self._store.expiry.keep([key], max(int(until), least))
                    await self._blobs.put(key, blocks_of(content))
                    self._counts["blob"] += 1
                case ["jobs.jsonl"]:
                    while jobs := [Job.model_validate_json(line) for line in islice(content, JOBS_AT_ONCE)]:
                        await self._store.jobs.add_many(jobs)
                        self._counts["job"] += len(jobs)
                case [name] if name in self._lists:
                    kind, add = self._lists[name]
                    for line in content:
                        await add(kind.model_validate_json(line))
                        self._counts[kind.__name__.lower()] += 1
        return self._counts

    async def _add_users(self, users: list[User]) -> None:
        keys = {user.access_key for user in users}
        if strangers := [user.name for user in await self._store.users.find() if user.access_key not in keys]:
            raise Misconfigured(f"This store has users of its own, such as {strangers[0]}. Restore into an empty one.")
        for user in users:
            await self._store.users.add(user)
        self._counts["user"] = len(users)


def _line(record: Record) -> bytes:
    return record.model_dump_json().encode() + b"\n"
