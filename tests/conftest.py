"""Servers start when a test first needs them, and stop when the run ends."""

import contextlib
import itertools
import os
import secrets
import shutil
import signal
import tempfile
from pathlib import Path

import hypothesis
import pytest

from rai_admin.bootstrap.adapters import open_store
from rai_shared.settings import Settings
from tests.harness import servers
from tests.harness.deployment import Deployment
from tests.harness.images import import_debian, import_test_images, push_image, root_tar
from tests.harness.kubernetes.cluster import Cluster
from tests.harness.processes import running
from tests.harness.slurm import cluster as slurm

pytest_plugins = ["tests.harness.selection", "tests.harness.scheduling"]

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("seeded")
signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped then too
signal.signal(signal.SIGINT, signal.default_int_handler)  # in the background it is ignored, also by every child


def pytest_assertrepr_compare(op, left, right):
    """In CI pytest would print megabytes of differences, among which the failed test's name is lost."""
    if op != "==" or not (isinstance(left, bytes | str) and isinstance(right, type(left))):
        return None
    if max(len(left), len(right)) < 10_000:
        return None
    at = next(at for at, (ours, theirs) in enumerate(itertools.zip_longest(left, right)) if ours != theirs)
    return [
        f"lengths {len(left)} and {len(right)}, which differ from {at} on:",
        *(repr(each[at : at + 200]) for each in (left, right)),
    ]


@pytest.fixture(scope="session")
def scratch():
    """Short, because the path of a socket has at most 108 bytes."""
    folder = Path(tempfile.mkdtemp(prefix="rai-"))
    folder.chmod(0o755)
    yield folder
    if not os.environ.get("RAI_TEST_KEEP"):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def root():
    assert os.geteuid() == 0, "This test needs root. ./scripts/test takes it, and `./scripts/test quick` needs none."


@pytest.fixture(scope="session")
def engine(root, scratch):
    with running(servers.DockerEngine(scratch / "docker")) as engine:
        import_test_images(engine)
        yield engine


@pytest.fixture(scope="session")
def debian(request, engine):
    """The name of an image with GNU tools, a C compiler, make, CMake, Python and pip."""
    return import_debian(engine, request.config.cache.mkdir("images"))


@pytest.fixture(scope="session")
def kubernetes_cluster(root, scratch):
    with running(Cluster(scratch / "kubernetes")) as cluster:
        yield cluster


@pytest.fixture
def kubernetes_namespace(kubernetes_cluster):
    namespace = kubernetes_cluster.namespace()
    yield namespace
    namespace.delete()


@pytest.fixture(scope="module")
def shared_namespace(kubernetes_cluster):
    namespace = kubernetes_cluster.namespace()
    yield namespace
    namespace.delete()


@pytest.fixture(scope="session")
def slurm_cluster(root, scratch):
    with running(slurm.Cluster(scratch / "slurm")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def slurm_account(slurm_cluster):
    return slurm_cluster.account


@pytest.fixture(scope="session")
def amqp_url(scratch):
    if url := os.environ.get("RAI_TEST_AMQP_URL"):
        yield url
    else:
        with running(servers.RabbitMQ(scratch / "rabbitmq")) as broker:
            yield broker.url


@pytest.fixture(scope="session")
def mongo_url(scratch):
    if url := os.environ.get("RAI_TEST_MONGO_URL"):
        yield url.rstrip("/")
    else:
        with running(servers.MongoDB(scratch / "mongodb")) as database:
            yield database.url


@pytest.fixture(params=["sqlite", "mongodb"])
def settings(request, tmp_path):
    if request.param == "sqlite":
        return Settings(data=tmp_path)
    (tmp_path / "spool").mkdir()  # as an archiver has
    return Settings(data=tmp_path, mongo_url=f"{request.getfixturevalue('mongo_url')}/rai-{secrets.token_hex(4)}")


@pytest.fixture
async def store(settings):
    async with open_store(settings) as store:
        yield store


@pytest.fixture(scope="session")
def s3(scratch):
    with running(servers.S3(scratch / "s3")) as service:
        yield service


@pytest.fixture(scope="session")
def registry(scratch):
    with running(servers.Registry(scratch / "registry")) as registry:
        yield registry


@pytest.fixture(scope="session")
def private_registry(scratch):
    (scratch / "htpasswd").write_text(f"{servers.REGISTRY_LOGIN[0]}:{servers.REGISTRY_PASSWORD_HASH}")
    auth = {"htpasswd": {"realm": "test", "path": str(scratch / "htpasswd")}}
    with running(servers.Registry(scratch / "private-registry", auth=auth)) as registry:
        yield registry


@pytest.fixture(scope="session")
def private_image(private_registry):
    """Its name and its login. No engine has a copy."""
    name = f"{private_registry.host}/{secrets.token_hex(4)}/private:1"
    return push_image(name, root_tar(), servers.REGISTRY_LOGIN), servers.REGISTRY_LOGIN


def _deployment(request, size, settings):
    folder = request.getfixturevalue("scratch") / secrets.token_hex(4)
    folder.mkdir()
    if size == "cluster":
        settings = {
            name: settings.get(name) or request.getfixturevalue(name) for name in ("amqp_url", "mongo_url")
        } | settings
    return Deployment(folder, settings.pop("engine", None) or request.getfixturevalue("engine"), **settings)


@pytest.fixture(scope="module")
def size(request):
    """Embedded, and for a test that is marked `both_sizes` a cluster too."""
    return request.param


@pytest.fixture(scope="module")
def service(request, size):
    """Shared by a module's tests, with the module's SETTINGS. The cluster keeps its blobs on S3 where there is one."""
    settings = dict(getattr(request.module, "SETTINGS", {}))
    if size == "cluster" and shutil.which("weed"):
        settings |= request.getfixturevalue("s3").settings(secrets.token_hex(4))
    with running(_deployment(request, size, settings)) as deployment:
        yield deployment


@pytest.fixture
def student(service):
    return service.student()


@pytest.fixture
def deploy(request):
    """For a test that needs a service of its own. Do not mix a cluster of these with `service` in one module."""
    with contextlib.ExitStack() as stack:

        def deploy(size="embedded", *, executors=1, start=True, **settings):
            deployment = _deployment(request, size, settings)
            stack.callback(deployment.stop)
            return deployment.start(executors) if start else deployment

        yield deploy
