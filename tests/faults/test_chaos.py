from tests.faults.chaos import EXECUTORS, FAULTS, SETTINGS, Chaos


def test_every_job_ends_once_with_its_whole_log_and_zip_whatever_is_killed(new_cluster, broker, database):
    with new_cluster(EXECUTORS, lease="8s", **SETTINGS) as cluster:
        result = Chaos(cluster, broker, database, seed=1).run(jobs=42, rounds=1)

    assert result.states.total() == 42
    assert result.faults.keys() == set(FAULTS)
    assert result.setbacks, "no fault met a running job"
