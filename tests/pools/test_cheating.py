"""The cheating submissions in each pool."""

from tests.cheating import scenario

SETTINGS = scenario.SETTINGS


def test_cheats_earn_nothing(service):
    scenario.assert_cheats_earn_nothing(service)
