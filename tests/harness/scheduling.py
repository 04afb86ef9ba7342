"""How the tests are dealt to parallel workers. A batch stays on one worker, and a file is a batch unless named here."""

import re

import pytest
from xdist.scheduler import LoadFileScheduling

from tests.harness.selection import parameters_of

# Patterns of test ids, of which the first match counts. The long ones come first, so that the workers end together.
_BATCHES = [
    r"^tests/kubernetes/|\[kubernetes\]",  # one cluster
    r"^tests/slurm/|\[slurm\]",
    r"e2e/test_nodes\.py",  # two engines of its own, and it starts to build the Debian image
    r"^(?!tests/faults/).*"  # the shared broker, database and S3
    r"([\[-](cluster|mongodb|rabbitmq|s3)[\]-]|_mongodb$|two_gateways|test_(fleet|deploy|released_programs)\.py)",
    r"^tests/faults/",  # a broker and a database of their own
    r"^tests/install/",
    r"e2e/test_(sandbox|condor|debugging|first_steps|gradescope|running_job|training_example)\.py",  # one Debian image
    r"e2e/test_requests\.py",
    r"e2e/test_page\.py",
    r"e2e/test_page_job\.py",
    r"e2e/test_course\.py",
    r"e2e/test_grading\.py",
    r"^tests/promises/",
]
# Servers that only one batch uses. Idle, they would take CPU from the others until the run ends.
_FOR_ONE_BATCH = {"kubernetes_cluster", "slurm_cluster", "broker", "database"}
_STARTED = pytest.StashKey[list]()


def _batch_of(test_id):
    """Its place in the order, and its name."""
    for place, pattern in enumerate(_BATCHES):
        if re.search(pattern, test_id):
            return place, pattern
    return len(_BATCHES) + ("/e2e/" not in test_id), test_id.partition("::")[0]


class _BatchScheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return _batch_of(nodeid)[1]


def pytest_xdist_make_scheduler(config, log):
    if config.option.dist != "loadfile":
        return None
    config.option.loadscopereorder = False  # it would put the batches with the most tests first
    return _BatchScheduling(config, log)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: (_batch_of(item.nodeid), item.path, parameters_of(item).get("size") == "cluster"))


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    if fixturedef.scope == "session" and fixturedef.argname in _FOR_ONE_BATCH:
        request.config.stash.setdefault(_STARTED, []).append((fixturedef, request))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    yield
    if hasattr(item.config, "workerinput") and nextitem and _batch_of(nextitem.nodeid) != _batch_of(item.nodeid):
        started = item.config.stash.get(_STARTED, [])
        while started:
            fixturedef, request = started.pop()
            fixturedef.finish(request)
