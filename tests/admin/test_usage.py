"""`raid usage`, and the figure that the quota of GPU-hours goes by."""

import time
from datetime import UTC, datetime

import pytest

from rai_shared import volumes
from rai_shared.errors import Misconfigured, Refusal
from rai_shared.gpu_quota import check_gpu_quota, gpu_hours_used
from rai_shared.models.jobs import FailedAttempt, State
from rai_shared.models.usage import QuotaHolder, week_of
from rai_shared.models.users import STAFF, Membership, User
from rai_shared.units import DAY, GIB, HOUR
from tests.harness import records

MONDAY = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
ADA = User(name="ada", access_key="a", secret_hash="", team="=red")


def ran(owner, start, hours, state=State.SUCCEEDED, **fields):
    times = {"submitted_at": start - DAY, "started_at": start, "ended_at": start + hours * HOUR}
    return records.job(owner, state=state, **times | fields)


def attempt(hours, **fields):
    return FailedAttempt(executor="one", reason="", seconds=hours * HOUR, **fields)


async def test_usage_counts_each_run_of_the_users_own_within_the_period(store, raid, tmp_path):
    for user in (
        ADA,
        ADA.but(name="bo", access_key="b"),
        ADA.but(name="idle", access_key="c", memberships=(Membership(course="default"),)),
    ):
        await store.users.add(user)
    volume = await volumes.create(store, "bo", "data")
    await store.volumes.put(volume.but(current=volume.current.but(size=GIB)))
    gpu, red, noon = {"gpus": 1}, {"team": "=red"}, MONDAY + 12 * HOUR
    setbacks = (
        attempt(64, is_our_fault=False),  # as an earlier release stored it; of its hours, 4 fall in the period
        attempt(2, is_our_fault=False, ended_at=noon - HOUR),
        attempt(1, ended_at=noon),
    )
    await store.jobs.add_many(
        [
            ran("ada", noon, 2, needs={"gpus": 2, "cores": 4, "nodes": 3}, **red),
            ran("ada", MONDAY - HOUR, 2, needs=gpu, team="blue"),
            ran("ada", MONDAY - 2 * HOUR, 1, needs=gpu, **red),
            ran("ada", MONDAY + 2 * DAY, 1, needs=gpu, **red),
            ran("ada", noon, 5, State.ERROR, needs=gpu, **red),
            ran("bo", noon, 1, needs=gpu, setbacks=setbacks, attempt=4, submitted_at=MONDAY - 60 * HOUR, **red),
            ran("bo", noon, 0, State.RUNNING, ended_at=None, **red),
            records.job("bo", gpu, state=State.RUNNING, phase="pending", submitted_at=noon, **red),
            ran(STAFF, noon, 0.5, team="grading user ada"),
        ]
    )
    monday = "--since", "2026-03-02", "--until", "2026-03-02 18:00 America/Chicago"

    assert (await raid("usage", *monday, "--csv")).splitlines() == [
        "user,team,jobs,gpu_hours,core_hours,storage_bytes",
        "ada,'=red,1,12.000000,24.000000,0",
        f"bo,'=red,2,7.000000,19.000000,{GIB}",
        "ada,blue,1,1.000000,1.000000,0",
        "'+staff,,1,0.000000,0.500000,0",
        "idle,,0,0.000000,0.000000,0",
    ]
    await raid("usage", *monday, "--by", "team", "--csv", file := tmp_path / "teams.csv")
    assert file.read_bytes().startswith("\ufeffteam,jobs,gpu_hours,core_hours,storage_bytes\r\n'=red,3,19.0".encode())
    text = " ".join((await raid("usage", *monday)).split())
    assert text.startswith("From 2026-03-02 00:00:00 UTC to 2026-03-03 00:00:00 UTC.")
    assert ("bo =red 2 7.00 19.00 1GiB" in text, "STORAGE =red 3 19.00 43.00 1GiB" in text) == (True, True)
    assert await gpu_hours_used(store, QuotaHolder("ada", "default"), MONDAY + 6 * DAY) == 14
    assert await gpu_hours_used(store, QuotaHolder("ada", "default"), MONDAY + 7 * DAY) == 0


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
async def test_a_period_that_is_none_is_refused(raid):
    for since in "2026", "last week", "2026-02-30", "2026-03-02 9:00 CST", "":
        with pytest.raises(Misconfigured, match="is not a moment"):
            await raid("usage", "--since", since)
    with pytest.raises(Misconfigured, match="Give an earlier --since"):
        await raid("usage", "--since", "1d", "--until", "2d")


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
async def test_a_job_with_a_gpu_is_refused_once_the_weeks_hours_are_used_up(store, settings):
    week, with_gpu = week_of(time.time()), records.job(needs={"gpus": 1})
    await store.jobs.add(ran("ada", week.start, 1, needs={"gpus": 2}))
    await store.jobs.add(ran("ada", week.start, 1, needs={"gpus": 8}, course="other"))
    for hours, job in (None, with_gpu), (2.5, with_gpu), (2, records.job()), (0, with_gpu.but(assignment="lab")):
        await check_gpu_quota(store, settings, records.participant(grants={"max_gpu_hours": hours}), [job])
    lifts = f"{datetime.fromtimestamp(week.end, UTC):%A %F at %R} UTC"
    with pytest.raises(Refusal, match=f"You have used 2 of your 2 GPU-hours a week. The quota lifts on {lifts}"):
        await check_gpu_quota(
            store, settings.model_copy(update={"max_gpu_hours": 2}), records.participant(), [with_gpu]
        )
