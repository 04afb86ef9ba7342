"""`raid user remove` leaves no trace of a person, and all that is others'."""

import io
import itertools
import json
import time
from hashlib import sha256
from tarfile import TarFile, TarInfo

import pytest

from rai_admin.bootstrap.adapters import open_blobs
from rai_admin.commands.users import add_user, new_user
from rai_archiver.sources.storage import Sources
from rai_course import audit
from rai_course.grading.reports import record_grade
from rai_course.lookup import standings_of
from rai_course.results.tallies import Tallies
from rai_shared import volumes
from rai_shared.blobs import Blobs
from rai_shared.crypto.sealing import open_for_user, seal_for_user
from rai_shared.errors import Misconfigured
from rai_shared.models.assignments import Assignment, Extension, Grade, Override, Submission
from rai_shared.models.blob_keys import build_key, kept_key, log_key, part_key, setup_key
from rai_shared.models.credentials import Credential
from rai_shared.models.fleet import FleetSnapshot
from rai_shared.models.job_metrics import JobMetrics
from rai_shared.models.jobs import Group, Labels, State
from rai_shared.models.output import Batch
from rai_shared.models.reports import Report
from rai_shared.models.secrets import Secret
from rai_shared.models.stamps import Stamp
from rai_shared.models.users import REMOVED, STAFF, Membership
from rai_shared.models.volumes import AttemptsVolume, EarlierVersion, Pack, Share, VolumeMount
from rai_shared.store.sqlite.connection import Connection
from tests.harness import records
from tests.harness.contents import blobs_of, holding, tables_of

NAME, PRIVATE = "hopper", "known to her alone"
TRACES = NAME, PRIVATE, "herjob"
# A new table goes here only if it can hold nothing of a person. Otherwise `Lab.fill` must put something of hers in it.
IMPERSONAL = {"courses", "device_requests", "draining", "images", "leader", "leases", "samples", "tickets"}
REPORT = "the team's report " * 20_000  # large enough to be uploaded only once
LATER = time.time() + 10_000


class Lab:
    """She and Bo are a team in `project`, and hand in `quiz` alone."""

    def __init__(self, store, settings):
        self.store, self.settings, self.blobs = store, settings, open_blobs(settings)

    async def fill(self):
        store = self.store
        for name in NAME, "bo":
            await add_user(store, self.settings, new_user(name, Membership(course="default", team="red")))
        await store.deployment.post_snapshot(FleetSnapshot(changes=((NAME, 1),), waiters={"job": (NAME, 0)}))
        await store.credentials.add(Credential.new("key", await store.users.get(name=NAME), name=PRIVATE)[0])
        await store.secrets.put(Secret(owner=NAME, name="TOKEN", sealed=PRIVATE, set_at=1))
        await store.groups.add(Group(owner=NAME, number=1, created_at=1))
        await store.job_metrics.put(JobMetrics(id="herjob1-1", owner=NAME, text=PRIVATE))
        await self.put([setup_key((await store.users.get(name=NAME)).namespace, "0")], PRIVATE)
        await self.upload(NAME, {"never-run": PRIVATE})
        draft = await self.upload(NAME, {"diary": PRIVATE, "report": REPORT, "notes": PRIVATE + "!"})
        await self.job("herjob1", NAME, draft, PRIVATE, group=1, index=0)
        await self.job("herjob2", NAME, draft, PRIVATE, state=State.RUNNING, work=self.mounting("bo"))
        await store.output.add("herjob2", 1, Batch(0, 1, PRIVATE.encode()))
        await self.job("bojob", "bo", await self.upload("bo", {"mine": "Bo's"}), "Bo's", work=self.mounting(NAME))
        await self.fill_volumes()

        extension = Extension(entrant=f"user {NAME}", deadline=LATER)
        await store.assignments.add(Assignment(name="project", deadline=0.5, extensions=(extension,)))
        overrides = [Override(user=user, score=1, reason="", by=by, at=1) for user, by in ((NAME, "bo"), ("bo", NAME))]
        await store.assignments.add(Assignment(name="quiz", teams=False, overrides=overrides))
        for each in overrides:
            await audit.record(store, "default", each.by, "override", f"Gave {each.user} 1.", user=each.user)
        await self.hand_in("teamjob", "project", await self.upload(NAME, held={"report": REPORT}), "ours", "bo", NAME)
        await self.hand_in("herjob3", "quiz", draft, PRIVATE, NAME)
        await Tallies(store).save()
        hers = {"owner": NAME, "entrant": f"user {NAME}"}
        await store.stamps.add(Stamp(id="1", course="default", assignment="quiz", digest="", extras="", at=1, **hers))

    async def fill_volumes(self):
        store = self.store
        for owner, other, content in (NAME, "bo", PRIVATE), ("bo", NAME, "Bo's"):
            volume = await volumes.create(store, owner, "data")
            blob_id = volume.new_blob_id()
            version = volume.current.but(number=2, tree=blob_id, packs=(Pack(id=blob_id, size=1),), saved_by=NAME)
            await self.put(version.blob_keys, content)
            await store.volumes.put(volume.but(current=version))
            await store.earlier_versions.put(EarlierVersion(**dict(version), volume=volume.id, kept_until=LATER))
            await store.shares.put(Share(volume=volume.id, kind="user", grantee=other, write=True))
        mount = AttemptsVolume(job="herjob2", attempt=1, index=0, volume=volume.id, mounted=version, kept_until=LATER)
        await store.attempts_volumes.put(mount)

    async def hand_in(self, job_id, assignment, source, content, *members):
        facts = {"assignment": assignment, "owner": NAME, "members": members, "digest": "", "submitted_at": 1}
        entrant = "team red" if len(members) > 1 else f"user {NAME}"
        submission = Submission(id=job_id, entrant=entrant, grade=Grade(state="succeeded", score=9), **facts)
        grader = records.work(environment=(("RAI_SUBMISSION", job_id), ("RAI_SUBMITTED_BY", NAME)))
        await self.job(job_id, NAME, source, content, labels=Labels(name=PRIVATE))
        await self.job(f"{job_id}grader", STAFF, await self.upload(STAFF, {"built": content}), content, work=grader)
        await self.job(f"{job_id}rerun", STAFF, source, content)
        for each in submission, submission.but(id=f"{job_id}rerun", rerun_of=job_id):
            await self.store.submissions.add(each)
            await record_grade(self.store, each, each.grade, Report(score=9, output=content))

    async def job(self, job_id, owner, source, content, **fields):
        await self.store.jobs.add(records.job(owner, id=job_id, source=source, **{"state": State.SUCCEEDED} | fields))
        await self.put([*(key(job_id, 1) for key in (log_key, build_key, kept_key)), part_key(job_id, 1, "x")], content)

    def mounting(self, owner):
        return records.work(volumes=(VolumeMount(owner=owner, name="data", path="/data/it"),))

    async def put(self, keys, content):
        await self.store.expiry.keep(keys, LATER)
        for key in keys:
            await self.blobs.put(key, io.BytesIO(content.encode()))

    async def upload(self, owner, files=(), held=()):
        lines = (json.dumps([path, 0o644, 1, sha256(text.encode()).hexdigest()]) for path, text in dict(held).items())
        with TarFile(fileobj=(packed := io.BytesIO()), mode="w") as tar:
            for name, text in (dict(files) or {"held": "".join(f"{line}\n" for line in lines)}).items():
                (member := TarInfo(name)).size, member.pax_headers = len(text), {"RAI.held": "1"} if held else {}
                tar.addfile(member, io.BytesIO(text.encode()))

        async def blocks():
            yield packed.getvalue()

        return (await Sources(self.settings, self.store, self.blobs).add(owner, blocks())).id

    def traces(self, *traces):
        return holding(tables_of(self.settings) | blobs_of(self.settings), *traces)

    async def check_that_only_she_is_gone(self, raid, folder):
        assert self.traces(*TRACES) == set()
        assert {key for key, _ in await self.store.expiry.due(float("inf"), 1000)} == blobs_of(self.settings).keys()
        assert len(holding(blobs_of(self.settings), "Bo's")) == 7  # his upload, his job's four and his volume's two
        result = (await standings_of(self.store, "default", "project")).counted_for("bo")
        assert (result.score, result.is_late, result.submission.owner, len(result.reruns)) == (9, False, REMOVED, 1)
        await raid("assignment", "export", "project", "--output", folder)
        assert (folder / "red/source/report").read_text() == REPORT


@pytest.fixture
async def lab(store, settings):
    await (lab := Lab(store, settings)).fill()
    for key in [key for key in blobs_of(settings) if key.startswith("logs/team")]:  # an export would decode them
        await lab.blobs.put(key, io.BytesIO())
    return lab


async def test_nothing_of_a_person_is_left_in_any_table_or_blob(lab, store, settings, raid, tmp_path, monkeypatch):
    tables, her = tables_of(settings), await store.users.get(name=NAME)
    assert tables.keys() - holding(tables, *TRACES) <= IMPERSONAL
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    for _ in "no", "no answer":
        with pytest.raises(Misconfigured, match="Nothing was erased"):
            await raid("user", "remove", NAME)
    assert tables_of(settings) == tables

    monkeypatch.setattr("sys.stdin", io.StringIO("Yes\r\n"))
    said = await raid("user", "remove", NAME)
    for line in "5 jobs, with logs and zips; 1 not yet ended", "the volume data", "1 secret", "keep 1 submission":
        assert line in said
    assert not holding({path: path.read_bytes() for path in tmp_path.glob("rai.sqlite*")}, *TRACES)
    await lab.check_that_only_she_is_gone(raid, tmp_path / "export")
    await raid("backup", tmp_path / "backup.tar")
    assert b'"id":"teamjob","owner":"+removed"' in (tmp_path / "backup.tar").read_bytes()
    reports = await store.reports.find()
    await store.reports.delete()
    await raid("restore", tmp_path / "backup.tar")
    assert await store.reports.find() == reports != []

    await raid("user", "add", NAME)
    namesake, key = await store.users.get(name=NAME), bytes(32)
    assert namesake.namespace != her.namespace
    assert open_for_user(key, namesake.identity, seal_for_user(key, her.identity, "password")) is None
    assert (
        await volumes.all_of(store, namesake)
        == await store.submissions.credited_to(NAME, Assignment(name="project"))
        == []
    )

    await raid("user", "remove", "bo", "--yes")  # the last of the team
    assert (lab.traces("teamjob", "bojob", REPORT, REMOVED), blobs_of(settings)) == (set(), {})


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
async def test_a_removal_that_breaks_off_at_any_write_is_completed_by_the_next(lab, raid, tmp_path, monkeypatch):
    def breaking(method):
        async def call(self, first, *others):
            if not first.startswith("CREATE") and next(writes) >= allowed:
                raise InterruptedError
            return await method(self, first, *others)

        return call

    with monkeypatch.context() as patch:
        for kind, name in (Connection, "write"), (Blobs, "put"), (Blobs, "delete"):
            patch.setattr(kind, name, breaking(getattr(kind, name)))
        for allowed in range(100):  # noqa: B007 - `breaking` reads it
            writes = itertools.count()
            try:
                await raid("user", "remove", NAME, "--yes")
                break
            except InterruptedError:
                pass
    assert allowed > 10
    await lab.check_that_only_she_is_gone(raid, tmp_path / "export")
