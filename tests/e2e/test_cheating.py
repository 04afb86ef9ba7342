"""The cheating submissions on Docker. tests/pools has them on the other engines."""

from tests.cheating import scenario

SETTINGS = scenario.SETTINGS | {"gpus": "GPU-a,GPU-b,GPU-c", "gpu_generation": "volta", "gpu_memory": "16GiB"}


def test_cheats_earn_nothing(service):
    scenario.assert_cheats_earn_nothing(service)
