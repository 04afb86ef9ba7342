"""Putting, getting, sharing and removing volumes. The limit on an upload is small, so that each has many parts."""

import os
import random
from pathlib import Path

import pytest

from rai_client import Client
from rai_client.errors import Failure
from rai_client.profile import profile_of
from rai_client.reporter import Reporter
from tests.harness.course import publish
from tests.harness.processes import eventually

SETTINGS = {"max_upload": "64KiB", "max_volume_files": 100, "max_rate": 1000}
KIB = 1024


class Listener(Reporter):
    """Hears what is said, and can step in once, when the text of the progress or a share of the bytes is reached."""

    def __init__(self, when=None, then=None):
        self.said, self.to_send, self._when, self._then = "", 0, when, then

    def say(self, text):
        self.said += f"{text}\n"

    warn = say

    def progress(self, text):
        if text == self._when:
            self._step_in()

    def transfer(self, verb, done, total):
        self.to_send = total
        if isinstance(self._when, float) and done > self._when * total:
            self._step_in()

    def _step_in(self):
        self._when = None
        self._then()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def client_of(student, *step_in):
    return Client(profile_of(student.home / ".rai_profile", student.profile), Listener(*step_in))


def filled(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def tree_of(folder):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_dir() or (path.read_bytes(), path.stat().st_mode)

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.both_sizes
def test_a_folder_goes_up_in_parts_resumes_and_comes_back_as_it_was(student, tmp_path):
    noise = random.Random(1).randbytes
    files = {f"small/{number}": noise(5 * KIB) for number in range(20)} | {"large": noise(300 * KIB), "empty": b""}
    files |= {"run.sh": b"#!/bin/sh\r\n", "twin": files["small/3"], os.fsdecode(b"odd \xff\n"): b"odd"}
    data = filled(tmp_path / "data", files)
    (data / "nothing").mkdir()
    (data / "link").symlink_to("small/0")
    (data / "twin").chmod(0o755)

    with pytest.raises(KeyboardInterrupt):
        client_of(student, 0.7, interrupt).put_volume("data", data)
    assert "unfinished" in student.rai("volume", "list").stdout
    assert (client := client_of(student)).put_volume("data", data) == 1
    assert 100 * KIB < client.reporter.to_send < 160 * KIB
    first = tree_of(data)

    with pytest.raises(KeyboardInterrupt):
        client_of(student, 0.9, interrupt).get_volume("data", copy := tmp_path / "copy")
    assert 0 < len(tree_of(copy)) < len(first)
    assert tree_of(copy).items() <= first.items()
    assert (client.get_volume("data", copy), tree_of(copy)) == (1, first)

    (data / "large").rename(data / "moved")
    filled(data, {"small/7": noise(KIB), "keys.yml": (student.home / ".rai_profile").read_bytes()})
    said = student.rai("volume", "put", "data", data).stderr
    assert "as version 2: 1 added, 1 changed, 1 removed (401KiB, of which 1KiB had to be sent)" in said
    assert ("Not sending keys.yml" in said, "--version 1" in said) == (True, True)
    assert client.put_volume("data", data) == 2
    assert "(2 files, 301KiB; 24 were there already)" in student.rai("volume", "get", "data", copy).stderr
    student.rai("volume", "get", "data", earlier := tmp_path / "earlier", "--version", "1")
    assert tree_of(earlier) == first


@pytest.mark.both_sizes
def test_a_shared_volume_is_read_and_written_as_allowed_and_two_writers_both_keep_their_work(service, tmp_path):
    ada, mate, staff = service.student("lab 1"), service.student("lab 1"), service.student()
    service.raid("user", "set", staff.name, "--role", "staff")
    hers, his = filled(tmp_path / "hers", {"notes": b"0", "old": b"0"}), tmp_path / "his"
    client_of(ada).put_volume("data", hers)
    read, write = {"data": "/data/it"}, {"data": {"path": "/data/it", "write": True}}
    assert "You have no volume data" in mate.post("true", volumes=read).detail

    assert "shared with team lab 1 (read)" in ada.rai("volume", "share", "data", "--team", "lab 1").stdout
    job = mate.finish("cat /data/it/notes", volumes=read)
    assert (mate.log(job), job["volumes"][0]["mounted"]) == (b"0", 1)
    assert f"{ada.name}/data version 1 at /data/it" in mate.rai("status", job["id"]).stdout
    client_of(mate).get_volume("data", his)
    for step in "missing", "files", "versions?base=1":
        assert "may only read" in mate.http("POST", f"/v1/volumes/data/{step}", {"digests": []}).detail
    assert "may only read" in mate.post("true", volumes=write).detail
    assert staff.http("GET", f"/v1/volumes/data/manifest?owner={ada.name}").status == 404

    client_of(ada).volume("data").share(user=mate.name, write=True)
    assert mate.http("DELETE", "/v1/volumes/data").status == 403
    assert f"the job writes to {ada.name}/data" in mate.finish("true", volumes=write)["warnings"][0]
    filled(hers, {"notes": b"hers", "new": b"1"})
    (filled(his, {"notes": b"his"}) / "old").unlink()
    later = client_of(mate, "Saving the volume", lambda: client_of(ada).put_volume("data", hers))
    assert later.put_volume("data", his) == 3
    assert f"yours is kept as 'notes.conflict-{mate.name}'" in later.reporter.said
    later.get_volume("data", both := tmp_path / "both")
    merged = {path.name: path.read_bytes() for path in both.iterdir()}
    assert merged == {"notes": b"hers", f"notes.conflict-{mate.name}": b"his", "new": b"1"}

    client_of(ada).volume("data").unshare(user=mate.name)
    assert "shared with nobody" in ada.rai("volume", "share", "data", "--team", "lab 1", "--revoke").stdout
    assert client_of(mate).volumes() == []


def test_the_quota_says_what_to_free_and_removing_frees_it(service, tmp_path):
    student, content = service.student(max_storage=40 * KIB), random.Random(2).randbytes(30 * KIB)
    client, data = client_of(student), filled(tmp_path / "data", {"file": content})
    client.put_volume("one", data)
    assert "30KiB of 40KiB" in student.rai("whoami").stdout
    with pytest.raises(Failure, match=r"20KiB more than the storage quota of 40KiB: one \(30KiB\).*volume remove"):
        client.put_volume("two", data)
    assert [volume["name"] for volume in client.volumes()] == ["one"]

    def is_stored():
        return any(path.read_bytes() == content for path in Path(service.settings["data"]).rglob("packs/*"))

    job_id = student.submit("sleep 600", volumes={"one": "/data/one"})
    assert (f"rai cancel {job_id}" in student.http("DELETE", "/v1/volumes/one").detail, is_stored()) == (True, True)
    student.cancel(job_id)
    assert "(30KiB), with all its versions" in student.rai("volume", "remove", "one").stdout
    eventually(lambda: not is_stored(), what="the volume's bytes to go")
    assert client.put_volume("two", data) == 1


def test_bad_input_is_refused_with_the_next_step(service, student, tmp_path):
    client, data = client_of(student), filled(tmp_path / "data", {"file": b"1"})
    client.put_volume("data", data)
    crowded = filled(tmp_path / "crowded", dict.fromkeys(map(str, range(101)), b""))
    refusals = {
        "is no volume's name": lambda: client.put_volume("./data", data),
        "is not a folder. Check the path": lambda: client.put_volume("data", tmp_path / "absent"),
        "Put it into a folder": lambda: client.put_volume("data", data / "file"),
        "more than 100 files": lambda: client.put_volume("data", crowded),
        "no volume nobody/data that is shared": lambda: client.put_volume("nobody/data", data),
        "You have no volume absent": lambda: client.get_volume("absent", tmp_path / "new"),
        "has no version 9": lambda: client.get_volume("data", tmp_path / "new", version=9),
        "is a file": lambda: client.get_volume("data", data / "file"),
        "There is no user nobody": lambda: client.volume("data").share(user="nobody"),
        "Nobody is in a team": lambda: client.volume("data").share(team="none"),
    }
    for message, attempt in refusals.items():
        with pytest.raises(Failure, match=message):
            attempt()
    assert not (tmp_path / "new").exists()
    publish(service, "name: lab")
    assert "own files alone" in student.post("true", volumes={"data": "/data/it"}, query="?assignment=lab").detail
