"""The cheating submissions in each pool."""

import pytest

from tests.cheating import scenario
from tests.harness.slurm.account import Account

SETTINGS = scenario.SETTINGS


@pytest.fixture
def gpus(pool_engine):
    """Slurm's nodes always have theirs."""
    set_gpus = (lambda count: None) if isinstance(pool_engine, Account) else pool_engine.cluster.set_gpus
    set_gpus(3)
    yield
    set_gpus(0)


def test_cheats_earn_nothing(service, gpus):
    scenario.assert_cheats_earn_nothing(service)
