"""A suite's attempt, against a stand-in for what no engine does on demand: faults, GPUs and unlike machines."""

import asyncio
import io
import stat
import zipfile
from types import SimpleNamespace

import pytest

from rai_executor.drivers import Exit, Image, VolumeCaching
from rai_executor.output.build_zip import Choice, write_zip
from rai_executor.output.zip_fields import Member
from rai_executor.sources.tree import Tree
from rai_executor.sources.zip_tree import ZipTree
from rai_executor.suite.attempt import SuiteAttempt
from rai_executor.suite.materials import Materials, Overlay
from rai_executor.verdict import Evicted, JobOver, KillResisted, Shortage
from rai_shared.models.jobs import Needs, State
from rai_shared.models.messages import AttemptId, StartOrder
from rai_shared.models.sources import Entry
from rai_shared.models.suites import RESULT_NAME, Case, Suite, SuiteResult, TimedCase
from tests.harness import records

CASE = Case(name="one", run="./solution", time=10)
PASS = Exit(0, at=1)


class Engine:
    """Its sandboxes end as they are told, in turn. It is its own sandbox, since they run one at a time."""

    machine, adoption, memory_limit = records.machine(), None, records.LIMITS.memory

    def __init__(self, endings, machines):
        self._endings, self._machines, self.configs, self.alive = iter(endings), iter(machines), [], set()
        self.volume_caching, self.company = VolumeCaching(None), []

    async def image(self, name, notify, auth):
        return Image(name, "amd64", (), (), (), ())

    async def create(self, attempt, config, notify, on_pending):
        self.config = config
        self.configs.append(config)
        self.company.append(len(self.alive))
        self.alive.add(attempt)
        return self

    async def destroy(self, attempt):
        await asyncio.sleep(0.01)
        self.alive.remove(attempt)

    def prewarm(self, config):
        assert not config.needs.exclusive

    async def put(self, tree, target):
        pass

    async def start(self, script):
        self._began = asyncio.get_running_loop().time()
        return self._began

    async def output(self):
        for each in ():
            yield each

    async def wait(self):
        if isinstance(ending := next(self._endings), Exception):
            raise ending
        return ending._replace(at=self._began + ending.at)

    async def hardware(self):
        return next(self._machines)


class Link:
    result = None

    async def send_output(self, frames):
        pass

    async def stored_output(self, start):
        return []

    async def send_build(self, file):
        self.result = SuiteResult.model_validate_json(zipfile.ZipFile(file).read(RESULT_NAME))


@pytest.fixture
def run(tmp_path, monkeypatch):
    async def fetch(work, *rest):
        return Materials(work, Tree([], {}), Tree([], {}))

    async def run(suite, *endings, machines=(), **fields):
        engine, link = Engine(endings, machines), Link()
        folder = SimpleNamespace(folder=tmp_path)
        context = SimpleNamespace(
            driver=engine, session=None, packs=folder, directory=folder, on_change=lambda: None, max_volume_files=0
        )
        context.volumes = SimpleNamespace(release=lambda holder: None)
        work = records.work(suite=suite, network=True, secrets=("TOKEN",))
        order = StartOrder(attempt=AttemptId(job="job", number=1), work=work, link="http://unused", **fields)
        attempt = SuiteAttempt(order, suite, context)
        attempt.link = link
        await attempt.run()
        assert (engine.alive, attempt.gpus) == (set(), ())
        return SimpleNamespace(outcome=attempt.outcome, result=link.result, engine=engine)

    monkeypatch.setattr(Materials, "fetch", fetch)
    return run


@pytest.mark.parametrize(
    "fault",
    [Evicted("its node is gone"), Exit(137, 1, killed_from_outside=True), Exit(137, 1, Shortage.MACHINE)],
    ids=["eviction", "operator", "machine's memory"],
)
async def test_our_fault_in_one_test_gives_no_result_and_another_attempt(run, fault):
    ran = await run(Suite(cases=(CASE, CASE.but(name="two"))), PASS, fault)
    assert (ran.outcome.state, ran.outcome.evicted, ran.result) == (State.ERROR, isinstance(fault, Evicted), None)


async def test_a_restarted_executor_starts_the_tests_again_and_it_counts_as_an_eviction(run):
    ran = await run(Suite(cases=(CASE,)), resumed=True)
    assert (ran.outcome.state, ran.outcome.evicted, ran.engine.configs) == (State.ERROR, True, [])


async def test_what_a_submission_brings_on_itself_fails_that_test_alone_and_keeps_it_from_the_contest(run):
    failures = {
        KillResisted("it did not stop"): "it reached its time limit of 10s",
        Exit(0, at=11): "it reached its time limit of 10s",
        Exit(137, 1, Shortage.JOB): "it reached its memory limit of 1GiB",
        JobOver("it reached its disk limit of 1GiB"): "it reached its disk limit of 1GiB",
        Exit(139, at=1): "it ended with status 139 (segmentation fault)",
        PASS: None,
    }
    cases = [CASE.but(name=str(number)) for number in range(len(failures))]
    ran = await run(Suite(cases=cases, contest=TimedCase(case=CASE, runs=1)), *failures)
    assert [case.failure for case in ran.result.cases] == list(failures.values())
    assert (ran.outcome.state, ran.result.contest) == (State.SUCCEEDED, None)


async def test_hidden_tests_run_last_and_are_reported_in_their_place(run):
    ran = await run(Suite(cases=(CASE.but(name="hidden", hidden=True), CASE)), Exit(0, at=1), Exit(0, at=2))
    assert [(case.name, case.seconds) for case in ran.result.cases] == [("hidden", 2), ("one", 1)]


async def test_a_test_has_the_gpu_and_no_network_and_its_checker_has_the_answers_and_no_gpu(run):
    ran = await run(Suite(cases=(CASE.but(check="./check"),)), PASS, PASS, gpus=("GPU-a",), needs=Needs(gpus=1))
    assert [(each.gpu_count, each.grades, each.network) for each in ran.engine.configs] == [
        (1, False, False),
        (0, True, False),
    ]


@pytest.mark.parametrize(
    ("case", "cause"),
    [(CASE.but(check="./lost"), "could not run"), (CASE.but(expect="lost.out"), "has no file 'lost.out'")],
)
async def test_the_staffs_mistake_fails_the_job_and_no_test(run, case, cause):
    ran = await run(Suite(cases=(case,)), PASS, Exit(127, at=1))
    assert (ran.outcome.state, cause in ran.outcome.reason, ran.result) == (State.FAILED, True, None)


async def test_a_contest_runs_alone_until_one_kind_of_machine_has_had_all_its_runs(run):
    suite, endings = Suite(contest=TimedCase(case=CASE, runs=2)), [Exit(0, at) for at in (3, 1, 4)]
    ran = await run(suite, *endings, machines=["slow", "quick", "slow"], needs=Needs(exclusive=True))
    assert (ran.result.contest.seconds, ran.result.contest.machine) == ((3, 4), "slow")
    assert ran.engine.company == [0, 0, 0]


async def test_one_wrong_run_leaves_a_contest_without_times(run):
    ran = await run(Suite(contest=TimedCase(case=CASE, runs=3)), PASS, Exit(1, at=1), machines=["a", "a"])
    assert (ran.result.contest.seconds, ran.result.contest.failed.failure) == ((), "it ended with status 1")


def test_the_staffs_files_replace_whatever_a_submission_has_put_in_their_way(tmp_path):
    def tree(origin, files, *links):
        for name, content in files.items():
            (tmp_path / origin / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / origin / name).write_text(content)
        write_zip(tmp_path / origin, file := io.BytesIO(), records.LIMITS, Choice())
        return ZipTree(file, [Entry(path, "link", 0o777, 0, target=str(tmp_path)) for path in links])

    submitted = tree("student", {"in.txt/own": "", "lib/own": "kept", "lib/a": "forged"}, "data")
    (build := tmp_path / "build").mkdir()
    Overlay(submitted, tree("staff", {"in.txt": "input", "data/b": "b", "lib/a": "a"})).lay_out(build)
    files = {str(path.relative_to(build)): path.read_text() for path in build.rglob("*") if path.is_file()}
    assert files == {"in.txt": "input", "data/b": "b", "lib/own": "kept", "lib/a": "a"}


def test_a_zip_gives_its_owner_the_rights_that_a_submission_has_taken_away():
    """Or an executor that is not root could not lay it out."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(Member(b"closed/", stat.S_IFDIR | 0o055, 0, 0), b"")
        archive.writestr(Member(b"closed/file", stat.S_IFREG | 0o044, 0, 0), b"")
    assert {entry.path: entry.mode for entry in ZipTree(file).entries} == {"closed": 0o755, "closed/file": 0o644}
