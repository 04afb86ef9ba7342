"""A whole service that an ordinary user runs on a login node."""

import pytest

from tests.harness.pools import gates, service

__all__ = ["gates", "service"]


@pytest.fixture(scope="module")
def pool_engine(slurm_account):
    return slurm_account
