"""When a kept /build may be used, and the times that sources get beside it."""

from hypothesis import given
from hypothesis import strategies as st

from rai_executor.sources.kept_build import KeptBuild, conditions_of, time_of_changes
from rai_shared.models.fleet import Gpu, Machine, Pool, Shape
from rai_shared.models.jobs import Needs
from rai_shared.models.sources import NANOSECONDS, Entry
from tests.harness import records

WORK = records.work("make")
CONDITIONS = conditions_of(WORK, "sha256:1", "amd64", {"volta"})
TIMES = st.integers(0, 2 * 10**18)


def file(path, digest="a", mode=0o644):
    return Entry(path, "file", mode, 1, digest=digest)


def kept(*entries):
    return KeptBuild.decode(KeptBuild.of(CONDITIONS, [entry.dated(5) for entry in entries], []).encode())


@given(newest=TIMES, now=TIMES, step=st.sampled_from([1000, NANOSECONDS]))
def test_a_change_is_newer_than_all_that_was_kept_even_once_the_engine_has_rounded(newest, now, step):
    changed = time_of_changes(newest, now, step)
    assert changed // step > newest // step
    assert changed <= max(now, newest + step)


def test_a_file_keeps_its_time_until_its_content_its_mode_or_its_target_changes():
    folder, link = Entry("d", "folder", 0o755, 1), Entry("link", "link", 0o777, 1, target="a")
    before = kept(folder, file("same"), file("edited"), file("script"), link)
    now = [
        folder,
        file("d/new"),
        file("same"),
        file("edited", "b"),
        file("script", mode=0o755),
        link._replace(target="b"),
    ]
    assert before.why_unfit(CONDITIONS, now) is None
    assert [entry.path for entry in before.dated(now, 9) if entry.mtime_ns == 5] == ["same"]


def test_another_machine_or_a_file_that_has_become_a_folder_makes_it_unfit():
    def why(*machine, source=file("a")):  # noqa: B008
        return kept(file("a")).why_unfit(conditions_of(WORK, "sha256:1", *machine), [source])

    assert why("arm64", {"volta"}) == "the last run had another CPU architecture"
    assert why("amd64", {"ampere"}) == "the last run had another GPU generation"
    assert why("amd64", {"volta"}, source=Entry("a", "folder", 0o755, 1)) == "'a' was removed or renamed"


def test_a_jobs_gpu_generation_is_known_on_a_machine_and_in_a_pool_that_has_only_one_for_it():
    gpus = Gpu(uuid="a", generation="volta"), Gpu(uuid="b", model="New")
    machine = Machine(host="", architecture="amd64", cores=1, memory=1, slots=1, gpus=gpus)
    assert [machine.gpu_kinds(Needs(gpus=1), [uuid]) for uuid in "ab"] == [{"volta"}, {"New"}]

    def in_a_pool(needs, *generations):
        shapes = tuple(Shape(architecture="amd64", gpus=1, gpu_generation=each) for each in generations)
        return machine.but(gpus=(), pool=Pool(engine="slurm", shapes=shapes)).gpu_kinds(needs, ())

    assert in_a_pool(Needs(), "volta", "ampere") == set()
    assert in_a_pool(Needs(gpus=1, gpu_generation="ampere"), "volta", "ampere") == {"ampere"}
    assert [in_a_pool(Needs(gpus=1), *each) for each in (["volta", "ampere"], [None], [])] == [None] * 3
