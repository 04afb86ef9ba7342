"""`keep_jobs` deletes old jobs, and none that something still leans on."""

import time

import pytest

from rai_admin.bootstrap.configuration import checked
from rai_archiver import job_expiry
from rai_shared.errors import Misconfigured, Unavailable
from rai_shared.models.blob_keys import build_key, log_key
from rai_shared.models.job_metrics import JobMetrics, metrics_id
from rai_shared.models.jobs import Base, Group, Outcome, Parent, ParentBuild, Setup, State
from rai_shared.models.sources import manifest_key
from rai_shared.units import DAY
from tests.harness import records

NOW = time.time()


def ended(name, days_ago=30, built_image=None, **fields):
    outcome = Outcome(state=State.SUCCEEDED, reason="", built_image=built_image)
    times = {"submitted_at": NOW - (days_ago + 1) * DAY, "ended_at": NOW - days_ago * DAY}
    return records.job(id=name, state=outcome.state, outcome=outcome, **times | fields)


@pytest.fixture
async def expire(store, settings):
    """Returns the ids of the jobs that are left."""
    await store.users.add(records.user("ada"))
    for number in range(1, 5):
        await store.groups.add(Group(owner="ada", number=number, created_at=0))

    async def run(keep_jobs=7 * DAY):
        await job_expiry.JobExpiry(settings.model_copy(update={"keep_jobs": keep_jobs}), store).delete_old_jobs()
        return {job.id async for job in store.jobs_of("ada")}

    return run


async def test_an_old_job_goes_with_its_results_unless_something_leans_on_it(store, expire):
    going = [
        ended("plain", attempt=2),
        ended("earlierbuild", 40, built_image="mine:1"),
        ended("swept", 40, group=1, index=0),
        ended("retry", group=1, index=0),
    ]
    needy = records.work(base=Base(job="resumed"), parent_builds=(ParentBuild(id=3, path="/in"),))
    staying = [
        ended("recent", 6, submitted_at=NOW - 50 * DAY),
        ended("submission", assignment="lab"),
        ended("lastbuild", built_image="mine:1"),
        ended("setup", 10, work=records.work(setup=Setup(steps=()))),
        ended("uploaded", source="kept"),
        ended("sibling", group=2, index=0),
        ended("latecomer", 1, group=2, index=1),
        ended("input", group=3, index=0),
        ended("parent", 40, group=4, index=0),
        ended("parentsretry", group=4, index=0),
        ended("resumed"),
        records.job(id="child", work=needy, after=(Parent(id="parent"),)),
    ]
    await store.jobs.add_many(going + staying)
    results = {log_key("plain", 1), build_key("plain", 2)}
    await store.expiry.keep([*results, log_key("recent", 1), manifest_key("kept")], NOW + DAY)
    for job_id in "swept", "sibling":
        await store.job_metrics.put(JobMetrics(id=metrics_id(job_id, 1), owner="ada"))

    assert await expire(keep_jobs=None) == {job.id for job in going + staying}
    assert await expire() == {job.id for job in staying}
    assert dict(await store.expiry.due(time.time(), 10)).keys() == results
    assert [each.id for each in await store.job_metrics.find()] == [metrics_id("sibling", 1)]


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
async def test_an_interruption_leaves_a_groups_first_jobs_and_the_next_try_takes_them(store, expire, monkeypatch):
    async def delete_once(job_ids):
        if not allowed:
            raise Unavailable("The store is away.")
        await allowed.pop()(job_ids)

    allowed = [store.jobs.delete]
    await store.jobs.add_many([ended(f"job{index}", group=1, index=index) for index in range(3)])
    with monkeypatch.context() as patch:
        patch.setattr(job_expiry, "JOBS_AT_ONCE", 1)
        patch.setattr(store.jobs, "delete", delete_once)
        assert await expire() == {"job0", "job1"}
    assert await expire() == set()


def test_records_last_as_long_as_the_quota_counts_them():
    assert (checked({}).keep_jobs, checked({"keep_jobs": "7d"}).keep_jobs) == (None, 7 * DAY)
    with pytest.raises(Misconfigured, match=r"RAID_KEEP_JOBS.*give 7d or more"):
        checked({"keep_jobs": "6d"})
