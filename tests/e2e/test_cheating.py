"""The cheating submissions on Docker. tests/pools has them on the other engines."""

from tests.cheating import scenario

SETTINGS = scenario.SETTINGS


def test_cheats_earn_nothing(service):
    scenario.assert_cheats_earn_nothing(service)
    service.wait_until_nothing_is_left()
