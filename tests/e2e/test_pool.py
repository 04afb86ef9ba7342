"""Containers that wait for jobs."""

import pytest

from tests.harness.images import import_image, root_tar
from tests.harness.processes import eventually


@pytest.fixture
def service(deploy):
    return deploy(pool_size=3, gpus="GPU-a", gpu_generation="volta", gpu_memory="16GiB")


def waiting(service, count):
    def ids():
        service.wait_until_nothing_is_left()
        found = service.engine.containers()
        is_ready = len(found) == count and all(service.engine.inspect(each)["State"]["Running"] for each in found)
        return [found] if is_ready else None

    return eventually(ids, what=f"{count} waiting containers")[0]


def container_of_a_job(service, student, *commands, **spec):
    job_id = student.submit(*commands, "echo up", "sleep 60", **spec)
    student.wait_for_output(job_id, "up")
    [container] = service.containers_of(job_id)
    student.cancel(job_id)
    return container


@pytest.mark.parametrize("spec", [{}, {"query": "?terminal=true"}, {"gpu": {"count": 1}}], ids=str)
def test_a_job_takes_a_waiting_container_that_no_job_has_touched(service, spec):
    first, second = service.student(), service.student()
    job = first.finish("touch /src/mine /build/mine /tmp/mine /dev/shm/mine", "(sleep 99 &)", **spec)
    assert job["state"] == "succeeded"
    [spare] = waiting(service, 1)
    untouched = ["! ls /*/mine /dev/shm/mine 2>&1 | grep '^/'", "! ps | grep 'slee[p] 99'"]
    assert container_of_a_job(service, second, *untouched, **spec) == spare
    assert waiting(service, 1) != [spare]


def test_a_container_waits_only_for_jobs_with_its_limits_and_the_pool_is_bounded(service):
    student = service.student()
    student.finish("true", limits={"memory": "64MiB"})
    [oldest] = waiting(service, 1)
    for mebibytes in (65, 66, 67):
        job = student.finish("df -m /dev/shm | awk 'END {print $2}'", limits={"memory": f"{mebibytes}MiB"})
        assert int(student.log(job)) == mebibytes
    eventually(lambda: oldest not in waiting(service, 3), what="the oldest to make room")


def test_a_tag_that_has_moved_gets_the_new_image(service):
    student = service.student()
    for version in (b"old", b"new"):
        import_image(service.engine, "rai-test/moving:1", root_tar(files={"version": version}))
        assert student.log(student.finish("cat /version", image="rai-test/moving:1")) == version
        waiting(service, 1)


def test_a_waiting_container_that_dies_costs_no_job_an_attempt(service):
    student = service.student()
    student.finish("true")
    service.engine.docker("kill", *waiting(service, 1))
    waiting(service, 0)
    job = student.finish("true")
    assert (job["state"], job["attempt"]) == ("succeeded", 1)


def test_the_pool_empties_when_demand_has_passed_and_when_the_service_stops(deploy):
    for settings in ({"keep_pool": 2}, {}):
        service = deploy(**settings)
        service.student().finish("true")
        waiting(service, 1)
        if not settings:
            service.stop()
        waiting(service, 0)
