"""A whole service in front of a cluster, with no Docker."""

import secrets

import pytest

from tests.harness.deployment import Deployment
from tests.harness.gates import Gates
from tests.harness.processes import eventually, running
from tests.harness.slurm.account import Account


@pytest.fixture(scope="module")
def service(request, scratch, pool_engine):
    """With the module's SETTINGS. A folder of tests imports it and `gates`, and has a fixture `pool_engine`."""
    engine, settings = pool_engine, getattr(request.module, "SETTINGS", {})
    (folder := scratch / secrets.token_hex(4)).mkdir()
    gates = Gates(folder / "gates") if isinstance(engine, Account) else Gates.in_claim(engine)
    if not isinstance(engine, Account):
        settings = {"kubernetes_cache_claim": "cache", "kubernetes_cache_folder": engine.claim("cache")} | settings
    with running(Deployment(folder, engine, **{"slots": 20} | gates.settings | settings)) as service:
        service.gates = gates
        yield service


@pytest.fixture(scope="module")
def gates(service):
    return service.gates


def waits_for(student, job_id, reason):
    eventually(lambda: reason in str(student.job(job_id)["reason"]), what=f"job {job_id} to say {reason!r}")
    job = student.job(job_id)
    assert (job["state"], job["phase"], job["started_at"]) == ("running", "pending", None)
