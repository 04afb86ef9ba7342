"""A submission's time, through two gateways that share a store."""

import asyncio
import contextlib
import hashlib
import os
import time
from datetime import datetime

import pytest

from rai_client.api import course as clients_course
from rai_client.errors import Failure, Unreachable
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.jobs.pacing import Pacer
from rai_shared.models.assignments import LateRule
from rai_shared.models.sources import Entry, exact_digest_of
from rai_shared.models.stamps import HOLDS_FOR
from tests.harness.clients import basic, tar_of
from tests.harness.term import PROJECT, open_term


@pytest.fixture
async def term(tmp_path, monkeypatch, capsys):
    async with open_term(tmp_path, monkeypatch, capsys) as term:
        yield term


@pytest.fixture
def folder(tmp_path):
    (deep := tmp_path / "work/sub/dir").mkdir(parents=True)
    (tmp_path / "work/empty").mkdir()
    for name, text in {"rai_build.yml": "commands: {build: [make]}", "run.sh": "echo\r\n", "sub/dir/é": ""}.items():
        (tmp_path / "work" / name).write_bytes(text.encode())
    (deep / "link").symlink_to(tmp_path / "work/run.sh")
    (deep / "é").chmod(0o444)
    os.utime(deep / "é", (0, -5))
    return tmp_path / "work"


@pytest.fixture
async def during_the_upload(term, monkeypatch):
    """Takes what happens then, after the assignment has closed."""
    loop, send = asyncio.get_running_loop(), clients_course.send_project

    def arrange(action=lambda: None):
        def slowly(*arguments):
            asyncio.run_coroutine_threadsafe(close(term), loop).result()
            action()
            return send(*arguments)

        monkeypatch.setattr(clients_course, "send_project", slowly)

    return arrange


async def close(term):
    def closed(lab):
        return lab.but(deadline=min(lab.deadline or time.time(), time.time()))

    await term.store.assignments.update(closed, course="default", name="lab")


def take_no_late_work(lab):
    return lab.but(late=LateRule(until=lab.deadline))


async def left(term, user="ada"):
    return (await term.http(user, "/v1/assignments/lab"))["submissions_left"]


async def stamp(term, user, digest="0" * 64):
    return await term.http(user, "/v1/assignments/lab/stamps", json={"digest": digest})


async def give_up(term, stamp):
    url = f"{next(term.urls)}/v1/stamps/{stamp['id']}"
    async with term.session.delete(url, headers=basic("ada", "secret")) as answer:
        return answer.status


async def test_an_upload_that_breaks_off_and_ends_after_the_deadline_is_on_time_and_counts_once(
    term, folder, during_the_upload
):
    def break_off():
        raise Unreachable("The line is down.")

    await term.publish("lab", "submissions_per_day: 1")
    during_the_upload(break_off)
    with pytest.raises(Unreachable):
        await term.rai("ada", line := f"-p {folder} --submit lab --detach -e A=1")
    assert await left(term) == 0
    os.utime(folder / "sub", (1, 1))  # as when an editor's swap file has come and gone
    during_the_upload()
    assert "so it is on time" in await term.rai("ada", line)
    with pytest.raises(Failure, match="none is left"):
        await term.rai("ada", line)


async def test_a_submission_that_waits_its_turn_until_after_the_deadline_is_on_time_and_says_why(
    term, folder, monkeypatch
):
    @contextlib.asynccontextmanager
    async def after_a_long_line(_):
        await close(term)
        await asyncio.sleep(0.3)
        yield

    monkeypatch.setattr(Pacer, "turn", after_a_long_line)
    monkeypatch.setattr("rai_client.api.stamp._A_LONG_WAIT", 0)
    await term.publish("lab", "")
    assert "takes submissions in turn" in await term.rai("ada", f"-p {folder} --submit lab --detach")
    [receipt] = (await term.http("ada", "/v1/submissions"))["submissions"]
    assert (bool(receipt["deadline"]), receipt["late"]) == (True, False)


@pytest.mark.parametrize("change", ["content", "spec"])
async def test_what_changes_after_the_stamp_has_the_time_of_its_last_byte(
    term, folder, during_the_upload, monkeypatch, change
):
    await term.publish("lab", "submissions_per_day: 3")
    if change == "content":
        during_the_upload(lambda: (folder / "rai_build.yml").write_text("commands: {build: [late]}"))
    else:
        start = clients_course.Client.start
        during_the_upload()
        monkeypatch.setattr(
            clients_course.Client,
            "start",
            lambda client, source, spec, *rest, **more: start(
                client, source, spec._replace(text="commands: {build: [late]}"), *rest, **more
            ),
        )
    said = await term.rai("ada", f"-p {folder} --submit lab --detach")
    [receipt] = (await term.http("ada", "/v1/submissions"))["submissions"]
    assert ("not quite what was announced" in said, receipt["late"], await left(term)) == (True, True, 2)


async def test_a_refused_submission_gives_its_stamp_up_and_an_old_stamp_does_not_hold(term, folder):
    await term.publish("lab", "submissions_per_day: 2\nrequire: [report.pdf]")
    with pytest.raises(Failure, match=r"needs report\.pdf"):
        await term.rai("ada", f"-p {folder} --submit lab --detach")
    assert await left(term) == 2

    await term.publish("lab", "submissions_per_day: 2")
    old = await term.store.stamps.get(id=(await stamp(term, "ada"))["id"])
    await term.store.stamps.put(old.but(at=old.at - HOLDS_FOR))
    job = await term.http("ada", f"/v1/jobs?assignment=lab&stamp={old.id}", data=PROJECT)
    assert "the upload took more than 10m" in job["warnings"][0]
    assert await left(term) == 1


async def test_a_burst_of_stamps_does_not_pass_a_teams_limit_and_none_serves_another_person(term):
    await term.publish("lab", "submissions_per_day: 2")
    answers = await asyncio.gather(*(stamp(term, user, f"{n:064}") for n, user in enumerate(["ada", "bo"] * 3)))
    [first, _] = [each for each in answers if "id" in each]
    assert "none is left" in (await term.hand_in("bo"))["detail"]
    job = await term.http("cy", f"/v1/jobs?assignment=lab&stamp={first['id']}", data=PROJECT)
    assert job["submitted_at"] > first["at"]
    assert await left(term) == 0


async def test_without_a_stamp_the_time_that_we_take_to_store_an_upload_is_not_the_students(term):
    await term.publish("lab", "")
    source = await term.store.sources.get(id=(await term.http("ada", "/v1/sources", data=PROJECT))["id"])
    assert source.storing_seconds > 0
    await term.store.sources.put(source.but(storing_seconds=1000))
    job = await term.http("ada", "/v1/jobs", json={"source": source.id, "assignment": "lab"})
    assert datetime.fromisoformat(job["submitted_at"]).timestamp() < time.time() - 999

    await term.store.sources.put(source.but(storing_seconds=1000, created_at=(now := time.time()) - 1100))
    job = await term.http("ada", "/v1/jobs", json={"source": source.id, "assignment": "lab"})
    assert datetime.fromisoformat(job["submitted_at"]).timestamp() > now - 1


async def test_after_the_deadline_a_stamp_from_before_it_gives_way_only_to_a_submission(term):
    await term.publish("lab", "submissions_per_day: 3\nrequire: [rai_build.yml]")
    first, second, third = [await stamp(term, "ada", f"{n:064}") for n in range(3)]
    assert (await give_up(term, first), await left(term)) == (200, 1)
    await close(term)
    assert (await give_up(term, second), await left(term)) == (409, 1)
    naming_it = f"/v1/jobs?assignment=lab&stamp={third['id']}"
    assert "needs rai_build.yml" in (await term.http("ada", naming_it, data=tar_of({"other": "a"})))["detail"]
    assert await left(term) == 1
    assert "not quite what was announced" in (await term.http("ada", naming_it, data=PROJECT))["warnings"][0]
    assert await left(term) == 1
    assert (await give_up(term, await stamp(term, "ada", "f" * 64)), await left(term)) == (200, 1)


async def test_a_stamp_that_has_run_out_is_renewed_while_work_is_taken_and_counts_once(term):
    async def run_out():
        [stored] = await term.store.stamps.find(owner="ada")
        await term.store.stamps.put(stored.but(at=stored.at - HOLDS_FOR))

    await term.publish("lab", "submissions_per_day: 1")
    first = await stamp(term, "ada")
    await close(term)
    assert await stamp(term, "ada") == first
    await run_out()
    again = await stamp(term, "ada")
    assert (again["id"], again["at"] > first["at"]) == (first["id"], True)
    assert (await give_up(term, again), await left(term)) == (409, 0)

    await run_out()
    await term.store.assignments.update(take_no_late_work, course="default", name="lab")
    assert "lab closed" in (await stamp(term, "ada"))["detail"]


async def test_a_second_try_that_overlaps_the_first_gets_its_job_though_none_is_left(term, monkeypatch):
    async def send():
        url, headers = f"{next(term.urls)}/v1/jobs?assignment=lab", basic("ada", "secret") | {"Idempotency-Key": "k"}
        async with term.session.post(url, headers=headers, data=PROJECT) as answer:
            return answer.status, (await answer.json()).get("id")

    async def once_the_other_is_accepted(*arguments):
        monkeypatch.setattr(ArchiverClient, "examine", examine)
        answers.append(await send())
        return await examine(*arguments)

    await term.publish("lab", "submissions_per_day: 1")
    examine, answers = ArchiverClient.examine, []
    monkeypatch.setattr(ArchiverClient, "examine", once_the_other_is_accepted)
    status, job_id = await send()
    assert (status, answers) == (201, [(201, job_id)])


@pytest.mark.parametrize(("sent", "is_kept"), [(f"RAI_SECRET_KEY=sk{'0' * 48}", True), ("late work", False)])
async def test_a_digest_may_cover_a_key_file_that_the_service_leaves_out(term, sent, is_kept):
    await term.publish("lab", "")
    files = {"rai_build.yml": "commands: {build: [make]}", "own/.env": f"RAI_SECRET_KEY=sk{'0' * 48}"}
    tree = [Entry(path, "file", 0o644, 0, digest=hashlib.sha256(files[path].encode()).hexdigest()) for path in files]
    given = await stamp(term, "ada", exact_digest_of([*tree, Entry("own", "folder", 0o755, 0)]))
    upload = tar_of(files | {"own/.env": sent})
    job = await term.http("ada", f"/v1/jobs?assignment=lab&stamp={given['id']}", data=upload)
    assert (job["submitted_at"] == given["at"], "was left out" in str(job["warnings"])) == (is_kept, is_kept)


def test_the_exact_digest_covers_all_that_a_job_can_see():
    file, link = Entry("a", "file", 0o644, 1, digest="d"), Entry("b", "link", 0o777, 1, target="a")
    changes = {"mode": 0o755}, {"mtime": 1.5}, {"path": "c"}, {"digest": "e"}
    trees = [[file], [file, link], [file, link._replace(target="c")], *([file._replace(**each)] for each in changes)]
    assert len(set(map(exact_digest_of, trees))) == len(trees)
    assert exact_digest_of([file, link]) == exact_digest_of([link, file])
