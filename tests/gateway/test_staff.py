"""`rai staff` against a real gateway, archiver and store, all in this process. No job runs."""

import asyncio
import base64
import csv
import io
import json
import random
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

import aiohttp
import pytest
from aiohttp.test_utils import TestServer

from rai_admin.bootstrap.adapters import open_blobs, open_store
from rai_admin.commands.parser import new_parser
from rai_archiver.service import Archiver
from rai_archiver.sources.storage import Sources
from rai_archiver.sources.upload_index import entries_of
from rai_client.cli import parser
from rai_client.cli.console import Console
from rai_client.errors import Failure
from rai_course.courses import terms
from rai_course.sources import diff
from rai_gateway.service import Gateway
from rai_shared.bus.memory import MemoryBus
from rai_shared.crypto.links import Signer
from rai_shared.models.assignments import Grade, Submission
from rai_shared.models.courses import Course
from rai_shared.models.fleet import ExecutorRow, FleetSnapshot
from rai_shared.models.sources import manifest_key
from rai_shared.models.users import Membership
from rai_shared.settings import Settings
from rai_shared.units import DAY
from tests.harness import records
from tests.harness.clients import basic

EXAMPLE = Path(__file__).parents[2] / "examples/grader"
LAB = "name: lab1\ndeadline: 2037-02-01 23:59 America/Chicago\nscore: {pattern: '(1)', best: highest}\n"
PEOPLE = {
    "prof": {"role": "instructor"},
    "tia": {"role": "ta"},
    "tom": {"role": "ta"},
    "ada": {"team": "red"},
    "bo": {"team": "red"},
    "cy": {},
}


class Term:
    """The course cs1. Eve is in `default` alone, and Tia is a student there."""

    def __init__(self, settings, store, session, url, monkeypatch, capsys):
        self.settings, self.store, self.session, self.url = settings, store, session, url
        self.monkeypatch, self.capsys = monkeypatch, capsys

    async def fill(self):
        await self.store.courses.add(Course(name="cs1"))
        memberships = {name: [Membership(course="cs1", **facts)] for name, facts in PEOPLE.items()}
        for name in "eve", "tia":
            memberships.setdefault(name, []).append(Membership(course="default"))
        for name, theirs in memberships.items():
            await self.store.users.add(records.user(name, *theirs).but(full_name=name.title()))

    async def rai(self, user, *words):
        """What it prints."""
        for name, value in {"RAI_URL": self.url, "RAI_ACCESS_KEY": user, "RAI_SECRET_KEY": "secret"}.items():
            self.monkeypatch.setenv(name, value)
        arguments = parser.parse(["staff", *map(str, words)])
        self.status = await asyncio.to_thread(arguments.load_handler(), arguments, Console(color=False))
        printed, self.said = self.capsys.readouterr()
        return json.loads(printed) if "--json" in words else printed

    async def raid(self, *words):
        arguments = new_parser().parse_args([*map(str, words), "--course", "cs1"])
        await arguments.command(self.settings, arguments)
        return self.capsys.readouterr().out

    async def http(self, user, path, body=None):
        url, keys = f"{self.url}/v1/courses/cs1{path}", basic(user, "secret")
        async with self.session.request("GET" if body is None else "POST", url, json=body, headers=keys) as answer:
            return answer.status, await (answer.json() if "json" in answer.content_type else answer.read())

    async def publish(self, text=LAB, **options):
        file = {"name": "lab1.yml", "content": base64.b64encode(text.encode()).decode()}
        return await self.http("prof", "/assignments", {"file": file, **options})

    async def lab1(self):
        return await self.store.assignments.get(course="cs1", name="lab1")

    async def hand_in(self, job_id, score, files, owner="ada"):
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                if isinstance(content, str):
                    member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))

        async def blocks():
            yield packed.getvalue()

        source = await Sources(self.settings, self.store, open_blobs(self.settings)).add(owner, blocks())
        where = {"id": job_id, "course": "cs1", "assignment": "lab1"}
        await self.store.jobs.add(records.job(owner, source=source.id, state="succeeded", **where))
        credit = {"team": "red", "entrant": "team red", "members": ("ada", "bo")}
        credit = credit if owner == "ada" else {"entrant": f"user {owner}", "members": (owner,)}
        grade = Grade(state="succeeded", score=score)
        await self.store.submissions.add(
            Submission(owner=owner, digest="", submitted_at=source.created_at, grade=grade, **where, **credit)
        )
        return source


@pytest.fixture
async def term(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    settings, bus, signer = Settings(data=tmp_path / "data", min_free_disk=0), MemoryBus(), Signer("key")
    async with (
        open_store(settings) as store,
        aiohttp.ClientSession() as session,
        TestServer(Archiver(settings, store, bus, open_blobs(settings), signer).app()) as archiver,
    ):
        linked = settings.model_copy(update={"archiver_url": str(archiver.make_url(""))})
        async with TestServer(Gateway(linked, store, bus, signer, session, lambda url: b"").app()) as gateway:
            await (term := Term(settings, store, session, str(gateway.make_url("")), monkeypatch, capsys)).fill()
            yield term


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


async def test_a_roster_is_previewed_and_changes_its_own_course_and_no_account(term):
    rows = "prof,P,,student,,\nada,Ada,,,blue,A\neve,Mallory,m@x.edu,TA,,\nnew,New One,n@x.edu,,Red,B\nbo,Bo,,,red,"
    roster, before = (
        write("roster.csv", f"username,name,email,role,team,section\n{rows}"),
        await term.store.users.find(),
    )
    preview = await term.rai("prof", "roster", roster, "--dry-run", "--drop-missing")
    assert await term.store.users.find() == before
    for line in "changed ada: team red -> blue, section (none) -> A", "added new, team red", "dropped cy", "stays an":
        assert line in preview
    with pytest.raises(Failure, match="instructor"):
        await term.rai("tia", "roster", roster)
    with pytest.raises(Failure, match="line 2: the role 'dean'"):
        await term.rai("prof", "roster", write("bad.csv", "username,role\nx,dean"))

    assert preview.startswith(await term.rai("prof", "roster", roster, "--drop-missing"))
    people = {each["user"]: each["role"] for each in await term.rai("tia", "roster", "--json")}
    assert people == dict.fromkeys(["ada", "bo", "new"], "student") | dict.fromkeys(["eve", "tia", "tom"], "ta") | {
        "prof": "instructor"
    }
    eve = await term.store.users.get(name="eve")
    assert eve.without_membership("cs1").but(revision=0) == next(each for each in before if each.name == "eve")
    assert "0 added, 0 changed, 5 unchanged." in await term.rai("prof", "roster", roster)
    [entry] = await term.rai("tia", "log", "--user", "ada", "--json")
    assert (entry["actor"], entry["before"]) == ("prof", {"team": "red", "section": ""})


async def test_two_rosters_at_once_may_both_bring_a_new_person(term):
    rosters = b"username,team\nnew,red\none,red", b"username,section\nnew,A\ntwo,B"
    files = ({"name": "roster.csv", "content": base64.b64encode(each).decode()} for each in rosters)
    answers = await asyncio.gather(*(term.http("prof", "/roster", {"file": file}) for file in files))
    assert [status for status, _ in answers] == [200, 200]
    new, others = await term.store.users.get(name="new"), await term.store.users.get_many(["one", "two"])
    assert (new.memberships[0].team, new.memberships[0].section, new.made_by, len(others)) == ("red", "A", "cs1", 2)


async def test_the_operators_roster_leaves_alone_the_account_of_someone_in_another_course(term):
    await term.store.users.update(lambda user: user.with_membership(Membership(course="default")), name="bo")
    roster = write("roster.csv", "username,name\nada,Ada L\ntia,Someone Else")
    await term.raid("user", "import", roster, "--disable-missing")
    users = {user.name: user for user in await term.store.users.find()}
    assert (users["ada"].full_name, users["tia"].full_name) == ("Ada L", "Tia")
    assert (users["cy"].disabled, users["bo"].disabled, users["bo"].membership_in("cs1")) == (True, False, None)
    assert {each["actor"] for each in await term.rai("prof", "log", "--json")} == {"+operator"}


async def test_the_roster_decides_whether_released_staff_are_tas_and_says_so(term):
    await term.store.users.update(
        lambda user: user.with_membership(Membership(course="cs1", role="instructor")), name="tom"
    )
    printed = await term.raid("user", "import", write("roster.csv", "username,role\ntom,TA\nprof,staff"))
    assert "changed tom: role instructor -> ta\n0 added, 1 changed, 1 unchanged." in printed


async def test_whoever_is_staff_in_each_of_their_courses_is_staff_to_a_released_client(term):
    await term.store.courses.add(Course(name="cs2"))
    for name, role in ("tom", "staff"), ("ada", "student"):
        await term.store.users.update(lambda user: user.with_membership(Membership(course="cs2", role="ta")), name=name)
        async with term.session.get(f"{term.url}/v1/whoami", headers=basic(name, "secret")) as answer:
            assert (await answer.json())["role"] == role


@pytest.mark.parametrize("words", ["--course CS1 list", "list --course cs1"])
async def test_raids_course_stands_before_or_after_the_command(term, words):
    await term.publish()
    arguments = new_parser().parse_args(["assignment", *words.split()])
    await arguments.command(term.settings, arguments)
    assert "lab1" in term.capsys.readouterr().out


async def test_an_extension_to_a_date_alone_keeps_the_time_of_day(term):
    await term.publish()
    printed = await term.rai("tia", "extend", "lab1", "--user", "cy", "2037-07-01")
    assert "due 2037-07-01 23:59:00 America/Chicago" in printed


async def test_a_token_that_reads_and_cancels_gets_no_source_and_no_export(term):
    await term.publish()
    await term.hand_in("one", 5, {"a": b""})
    for scope, status in ("read", 403), ("full", 200):
        async with term.session.post(f"{term.url}/v1/session?scope={scope}", headers=basic("tom", "secret")) as answer:
            bearer = {"Authorization": f"Bearer {(await answer.json())['token']}"}
        for path in "submissions/one/source", "submissions/one/diff", "assignments/lab1/grades.csv":
            async with term.session.get(f"{term.url}/v1/courses/cs1/{path}", headers=bearer) as answer:
                assert answer.status == status, path


async def test_an_assignment_is_published_with_its_files_and_changed_from_its_text(term):
    shutil.copytree(EXAMPLE / "grader", "grader")
    write("spec.yml", "rai: {version: 0.2}\ncommands: {build: [make]}")
    file = write("labs/lab1.yml", LAB + "spec: ../spec.yml\ngrade: {files: ../grader, run: [sh /staff/check.sh]}")
    assert "lab1 would be published" in await term.rai("prof", "assignment", file, "--dry-run")
    assert not await term.lab1()
    assert "cs1: lab1 is published, due 2037-02-01" in await term.rai("prof", "assignment", file)
    assert "Changed: nothing" in await term.raid("assignment", "update", file)  # the same files, by the other way
    await term.hand_in("one", 5, {"a": b""})
    await term.rai("tia", "extend", "lab1", "--user", "cy", "2037-03-01", "12:00")
    await term.rai("tia", "override", "lab1", "--user", "cy", 3, "--reason", "on paper")
    earlier, (_, opened) = await term.lab1(), await term.http("prof", "/assignments/lab1/file")

    _, done = await term.publish(opened["text"].replace("02-01", "02-02"), based_on=opened["fingerprint"])
    assert (done["changed"], done["regrading"]) == (["deadline"], False)
    assert (await term.lab1()).but(
        deadline=earlier.deadline, revision=earlier.revision, under_ceilings=False
    ) == earlier
    assert (await term.publish(opened["text"], based_on=opened["fingerprint"]))[0] == 409
    assert (await term.publish(opened["text"].replace("lab1", "lab2")))[0] == 422  # it has no files to keep
    assert (await term.publish(opened["text"], folders={"grader": (await term.hand_in("two", 1, {"a": b""})).id}))[
        0
    ] == 422
    assert (await term.publish(LAB + "spec: {resources: {network: true}, commands: {build: [x]}}"))[0] == 403
    assert "\n    deadline: 2037-02-01 23:59:00 America/Chicago -> 2037-02-02" in await term.rai("tia", "log", "lab1")

    write("grader/expected.txt", "other")
    assert (await term.rai("prof", "assignment", file, "--now", "--json"))["changed"] == ["deadline", "grade"]
    assert "2 runs not yet graded" in await term.rai("tia", "show", "lab1")
    shutil.rmtree("grader")
    with pytest.raises(Failure, match="grader is not a folder"):
        await term.rai("prof", "assignment", file)


async def test_the_files_of_tests_are_gathered_kept_and_copied_and_an_old_fleet_is_refused(term):
    for name in "1.in", "labs/1.out", "labs/unnamed.out", "maps/points.csv":
        write(name, name)
    tests = "tests: [{run: ./sum, stdin: ../1.in, expect: 1.out, files: ../maps}]"
    file = write("labs/lab1.yml", f"name: lab1\nspec: {{commands: {{build: [make]}}}}\n{tests}")
    await term.rai("prof", "assignment", file)
    published = await term.lab1()
    entries = await asyncio.to_thread(list, entries_of(open_blobs(term.settings), published.test_files.source))
    paths = {entry.path for entry in entries if entry.kind == "file"}
    assert paths == {"_parent/1.in", "1.out", "_parent/maps/points.csv"}
    assert await term.store.expiry.end_of(manifest_key(published.test_files.source)) > time.time() + 3650 * DAY
    assert "Changed: nothing" in await term.raid("assignment", "update", file)

    text = (await term.http("prof", "/assignments/lab1/file"))[1]["text"]
    assert (await term.publish(text + "  points: 2"))[1]["changed"] == ["tests"]
    assert "The tests need 2.out" in (await term.publish(text.replace("1.out", "2.out")))[1]["detail"]
    assert "allowed 5m" in (await term.publish(text + "  time: 2m\ncontest: {test: test 1}"))[1]["detail"]
    write("labs/1.out", "another answer")
    assert (await term.rai("prof", "assignment", file, "--json"))["changed"] == ["tests", "files of tests"]
    await asyncio.to_thread(Path("1.in").unlink)
    with pytest.raises(Failure, match=r"1\.in is not there"):
        await term.rai("prof", "assignment", file)

    old = ExecutorRow(name="old", status="ready", seen_at=1, machine=records.machine())
    await term.store.deployment.post_snapshot(FleetSnapshot(executors=(old,)))
    assert "too old for tests" in (await term.publish(text + "  points: 3"))[1]["detail"]
    [copied] = await terms.copy(term.store, await term.store.courses.get(name="cs1"), "cs2", "", 7, "prof")
    assert (copied.tests, copied.test_files) == (published.tests, (await term.lab1()).test_files)


async def test_staff_at_once_lose_no_change_and_the_log_has_what_each_one_replaced(term):
    await term.publish()
    await term.hand_in("one", 5, {"a": b""})
    path, days = "/assignments/lab1", {"ada": 3, "bo": 4, "cy": 5}
    answers = await asyncio.gather(
        *(
            term.http("tia", f"{path}/extensions", {"user": user, "deadline": f"2037-02-0{day} 10:00"})
            for user, day in days.items()
        ),
        *(term.http("tom", f"{path}/overrides", {"user": "ada", "score": n, "reason": "why"}) for n in (6, 7, 8)),
        term.publish(LAB + "counts: last"),
    )
    assert {status for status, _ in answers} == {200}
    lab = await term.lab1()
    assert ({each.entrant for each in lab.extensions}, lab.counts) == ({f"user {user}" for user in days}, "last")
    _, log = await term.http("tia", "/log?user=ada")
    replaced = {
        each["before"]["score"]: each["after"]["score"] for each in log["entries"] if each["action"] == "override"
    }
    assert replaced[replaced[replaced[5]]] == lab.override_for("ada").score

    for words, message in [
        (("extend", "lab1", "--team", "red", "2037-01-01 10:00"), "no extension"),
        (("extend", "lab1", "--user", "eve", "2037-03-01 10:00"), "no user eve in this course"),
        (("override", "lab1", "--user", "ada", 1), "needs a reason"),
        (("override", "lab1", "--user", "tom", 1, "--reason", "x"), "No student"),
        (("regrade", "lab9"), "There are: lab1"),
        (("rerun", "lab1", "--times", 0), "from 1 to 100"),
    ]:
        with pytest.raises(Failure, match=message):
            await term.rai("tia", *words)
    await term.rai("tia", "override", "lab1", "--team", "RED", "none")
    await term.rai("tia", "extend", "lab1", "--user", "ada", "none")
    assert ((lab := await term.lab1()).overrides, len(lab.extensions)) == ((), 2)


async def test_a_repeated_order_to_rerun_adds_no_runs_and_a_regrade_is_logged(term):
    await term.publish()
    await term.hand_in("one", 5, {"a": b""})
    for _ in range(2):
        _, done = await term.http("tia", "/assignments/lab1/rerun", {"times": 2, "key": "k"})
    assert (done["queued"], len(await term.store.submissions.pending())) == (2, 2)
    await term.rai("tom", "regrade", "lab1", "--now")
    assert len(await term.store.submissions.pending()) == 3
    assert [(each["actor"], each["action"]) for each in await term.rai("tia", "log", "-n", 1, "--json")] == [
        ("tom", "regrade")
    ]


async def test_a_source_is_read_and_compared_with_the_one_before(term, monkeypatch):
    await term.publish()
    lines = [b"line %d\n" % number for number in range(30)]
    first = {"src/main.c": b"".join(lines), "gone.txt": b"old\n", "same": b"1", "ends": b"a\n"}
    text = {"src/main.c": b"".join([*lines[:3], b"new\n", *lines[4:], b"last\n"]), "new.txt": b"x\n", "same": b"1"}
    others = {"big": random.Random(0).randbytes(2_500_000), "ends": b"a\r\n", "\udcff": b"\0", "link": "/etc/passwd"}
    await term.hand_in("first", 1, first)
    await term.hand_in("best", 9, text | others)
    await term.hand_in("last", 2, {"tricks": b"\x1b[2J\n"})

    await term.rai("tia", "source", "lab1", "BO", "--output", "best")
    assert tree("best") == text | {"big": others["big"], "ends": b"a\r\n", "%xff": b"\0"}
    assert "link is a link to /etc/passwd" in term.said
    _, listing = await term.http("tia", "/submissions/best/source")
    index = next(each["index"] for each in listing["files"] if each["path"] == "big")
    assert await term.http("tia", f"/submissions/best/source/{index}") == (200, others["big"])

    printed = await term.rai("tia", "source", "lab1", "ada", "--diff")
    for note in "big is added; it is larger than", "only its line ends differ", "%xff is added; it is not text":
        assert note in printed
    await term.rai("tia", "source", "lab1", "ada", "--job", "fir")
    subprocess.run(["git", "apply"], input=printed.encode(), cwd="lab1-ada", check=True)  # noqa: ASYNC221
    assert {path: content for path, content in tree("lab1-ada").items() if content} == text | {"ends": b"a\n"}
    assert r"+\x1b[2J" in await term.rai("tia", "source", "lab1", "ada", "--diff", "--job", "last")

    monkeypatch.setattr(diff, "MAX_SECONDS", -1)
    monkeypatch.setattr(diff, "MOST_FILES", 1)
    _, limited = await term.http("tia", "/submissions/first/diff")
    assert (limited["files"][0]["note"], limited["left_out"]) == ("comparing it took too long", 3)
    with pytest.raises(Failure, match="cy has submitted nothing"):
        await term.rai("tia", "source", "lab1", "cy")
    await term.store.submissions.update(lambda each: each.but(course="default"), id="last")
    assert (await term.http("tia", "/submissions/best/diff?against=last"))[0] == 404


async def test_the_export_is_the_same_as_raids_and_canvas_gets_the_scores_by_the_ids_of_its_own_roster(term):
    headings = "Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (7)\r\n    Points Possible,,,,,10\r\n"
    await term.rai("prof", "roster", write("canvas.csv", f"{headings}Ada,41,009,ada,A,\nCy,43,011,cy,B,\n"))
    await term.publish()
    await term.hand_in("ours", 9, {"src/a.c": b"int", "link": "src/a.c"})
    lost = await term.hand_in("lost", 2, {"a": b"1"}, owner="cy")
    await term.rai("tia", "override", "lab1", "--user", "cy", 7.5, "--reason", "=by hand")
    await open_blobs(term.settings).delete(manifest_key(lost.id))

    await term.rai("tia", "export", "lab1", "--output", "http")
    assert term.status == 1
    assert "cy is incomplete: its files are not kept." in term.said
    await term.raid("assignment", "export", "lab1", "--output", "shell")
    files = tree("http")
    assert files == tree("shell")
    assert (files["red/source/src/a.c"], files["red/links.txt"]) == (b"int", b"link -> src/a.c\n")
    assert await term.http("tia", "/assignments/lab1/grades.csv") == (200, files["grades.csv"])
    *_, cy = csv.DictReader(io.StringIO(files["grades.csv"].decode("utf-8-sig")))
    fields = "score", "first_score", "override_reason", "section", "lms_id", "sis_id"
    assert [cy[field] for field in fields] == ["7.5", "2.0", "'=by hand", "B", "43", "011"]

    later = write("later.csv", f"{headings}Ada,41,,married,A,\nCy,43,011,cy,B,\nGil,47,,gil,A,1\n")
    printed = await term.rai("tia", "export", "lab1", "--canvas", later)
    assert (
        tree(".")["lab1-canvas.csv"].decode()
        == f"{headings}Ada,41,,married,A,9\r\nCy,43,011,cy,B,7.5\r\nGil,47,,gil,A,1\r\n"
    )
    assert "Not in Canvas's file: bo, with the score 9\nNot in the course, and left as it was: Gil (gil)" in printed
