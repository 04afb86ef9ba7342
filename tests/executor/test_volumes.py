"""The executor's cache of volumes, and what it sends of a writable one."""

import asyncio
import io
import os
import random
import secrets

import pytest

from rai_archiver.sources.archive_reader import members_of
from rai_archiver.sources.packer import Packer
from rai_executor.output.build_zip import LeftOut
from rai_executor.verdict import JobOver
from rai_executor.volumes.cache import EARLIER_BOOT, Request, VolumeCache
from rai_executor.volumes.changes import Changes
from rai_executor.volumes.spans import spans_of
from rai_shared.models.sources import MAX_DEPTH, Entry, write_manifest
from rai_shared.units import KIB, MIB
from tests.harness import records
from tests.harness.clients import tar_of
from tests.harness.processes import until


def unpacked(tar, pack_id="pack"):
    """The archiver's reading of it, and the bytes that it has brought."""
    packer = Packer(pack := io.BytesIO(), pack_id, max_size=100 * MIB, max_files=1000)
    with members_of(io.BytesIO(tar), 1000) as members:
        packer.add_all(members)
    return packer.entries, pack.getvalue()


class Archiver:
    """In the place of an attempt's link."""

    def __init__(self):
        self.trees, self.sent, self.notes, self.is_serving = {}, 0, [], asyncio.Event()
        self.is_serving.set()

    def request(self, holder, title, files):
        tree = secrets.token_hex(4)
        self.trees[tree] = unpacked(tar_of(files, "w"), tree)
        return Request(holder, title, tree, self, tree, self.notes.append)

    async def download(self, tree, file):
        write_manifest(self.trees[tree][0].values(), file)

    async def read(self, path, start, end):
        await self.is_serving.wait()
        self.sent += end - start
        return memoryview(self.trees[path.removeprefix("packs/")][1][start:end])


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_spans_bring_each_file_whole_in_few_bounded_requests():
    chance, packs = random.Random(1), {name: os.urandom(3000) for name in "ab"}
    for _ in range(50):
        places = [(chance.randrange(400), chance.choice("ab"), chance.randrange(2600)) for _ in range(12)]
        files = [
            Entry(str(at), "file", 0, 0, size, "", *place) for at, (size, *place) in enumerate(places + places[:3])
        ]
        contents = dict.fromkeys(files, b"")
        for span in spans_of(files, longest=256, widest_gap=20):
            assert span.end - span.start <= 256
            for entry, content in span.contents(packs[span.pack][span.start : span.end]):
                contents[entry] += content
        assert contents == {each: packs[each.pack][each.offset : each.offset + each.size] for each in files}
    assert len(spans_of(Entry(str(at), "file", 0, 0, 10, "", "a", 10 * at) for at in range(1000))) == 1


async def test_a_new_version_costs_what_has_changed_also_after_a_restart(tmp_path):
    archiver, files = Archiver(), {"a/large": os.urandom(MIB), "a/empty": b"", "note": b"one", "gone": b"x"}
    request = archiver.request("job", "ada/data", files)
    first, same = await asyncio.gather(*map(VolumeCache(tmp_path, 100 * MIB, 0).fetch, [request] * 2))
    assert (files_of(first.files), same, archiver.sent) == (files, first, MIB + 4)

    cache, archiver.sent = VolumeCache(tmp_path, 1500 * KIB, 0), 0  # two whole copies would not fit
    assert cache.find(request).folder == first.folder
    changed = {"a/large": files["a/large"], "note": b"two"}
    second = await cache.fetch(archiver.request("next job", "ada/data", changed))
    await cache.tidy()
    assert (files_of(second.files), files_of(first.files), archiver.sent) == (changed, files, 3)

    for holder in ("job", "next job", EARLIER_BOOT):
        cache.release(holder)
    await cache.tidy()
    assert list(tmp_path.glob("*/*")) == [second.folder]


async def test_only_what_no_job_holds_is_evicted_and_a_job_waits_for_room(tmp_path):
    cache, archiver = VolumeCache(tmp_path, 2500 * KIB, 0), Archiver()
    requests = {name: archiver.request(name, f"ada/{name}", {"file": bytes(MIB)}) for name in "abc"}
    older, newer = await cache.fetch(requests["a"]), await cache.fetch(requests["b"])
    waiting = asyncio.create_task(cache.fetch(requests["c"]))
    await until(lambda: archiver.notes)
    assert archiver.notes == ["Waiting for other jobs to end and leave room for the volume ada/c."]
    cache.release("b")
    await waiting
    assert (older.files.exists(), newer.files.exists(), cache.find(requests["b"])) == (True, False, None)

    cache.release("c")
    with pytest.raises(JobOver, match="ada/huge does not fit on its machine, whose cache holds"):
        await cache.fetch(archiver.request("d", "ada/huge", {"file": bytes(3 * MIB)}))
    assert cache.find(requests["c"])


async def test_half_a_version_is_never_mounted_and_a_short_disk_empties_the_cache(tmp_path):
    cache, archiver = VolumeCache(tmp_path, 100 * MIB, 0), Archiver()
    whole = await cache.fetch(archiver.request("job", "ada/whole", {"file": b"1"}))
    archiver.is_serving.clear()
    fetching = asyncio.create_task(cache.fetch(request := archiver.request("job", "ada/half", {"half": b"1"})))
    await until(lambda: list(tmp_path.glob("*/*/files/half")))
    fetching.cancel()
    await asyncio.wait([fetching])

    for min_free_disk, left in {0: [whole.folder], 1 << 50: []}.items():
        (cache := VolumeCache(tmp_path, 100 * MIB, min_free_disk)).release(EARLIER_BOOT)
        assert not cache.find(request)
        await cache.tidy()
        assert list(tmp_path.glob("*/*")) == left


def sent_of(folder, base, **limits):
    changes, left_out = Changes(folder, io.BytesIO()), LeftOut()
    changes.find(unpacked(tar_of(base))[0].values(), records.LIMITS.but(**limits), left_out)
    tar = b"".join(changes.tar())
    assert tar == b"".join(changes.tar())  # for a second try
    return *unpacked(tar), " ".join(left_out.notes())


def test_only_new_contents_are_sent_and_no_link_or_fifo_is_opened(tmp_path):
    odd = os.fsdecode(b"\xff\n")
    for name, content in {"same": "1", "renamed": "22", "edited": "334", odd: "4"}.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "same").chmod(0o4755)
    os.utime(tmp_path / "edited", (-5, -5))
    (tmp_path / "link").symlink_to(__file__)
    (tmp_path / "long link").symlink_to("x/" * 1000)
    os.mkfifo(tmp_path / "fifo")
    entries, pack, notes = sent_of(tmp_path, {"same": "1", "moved": "22", "edited": "333"})
    assert (entries.keys(), pack) == ({"same", "renamed", "edited", odd, "link", "moved"}, b"3344")
    assert (entries["same"].mode, entries["link"].target) == (0o755, __file__)
    assert ("'fifo'" in notes, "'long link'" in notes) == (True, True)

    (tmp_path / "long link").unlink()
    assert "moved" not in sent_of(tmp_path, {"moved": "22"})[0]


def test_what_is_past_a_limit_stays_as_it_was(tmp_path):
    base = {"grown": "old", "kept/a": "a", "now a file/a": "a"}
    (tmp_path / "now a file").write_text("new")
    (tmp_path / "grown").touch()
    os.truncate(tmp_path / "grown", 1024 * MIB)
    tmp_path.joinpath(*"d" * (MAX_DEPTH + 1)).mkdir(parents=True)
    entries, pack, notes = sent_of(tmp_path, base, disk=32 * MIB, files=1000)
    files = {path: bool(entry.pack) for path, entry in entries.items() if entry.kind == "file"}
    assert (files, pack) == ({"grown": False, "kept/a": False, "now a file": True}, b"new")
    assert ("disk limit of 32" in notes, "too deep" in notes) == (True, True)
    assert "limit of 2 files" in sent_of(tmp_path, base, files=2)[2]
