"""A whole service on each kind of cluster in turn."""

import pytest

from tests.harness.pools import gates, service

__all__ = ["gates", "service"]


@pytest.fixture(scope="module", params=["kubernetes", "slurm"])
def pool_engine(request):
    return request.getfixturevalue({"kubernetes": "shared_namespace", "slurm": "slurm_account"}[request.param])
