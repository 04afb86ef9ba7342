"""The zip that a grader reads lasts for as long as that may wait."""

import time

from rai_course.grading.graders import Graders
from rai_shared.bus.memory import MemoryBus
from rai_shared.models.assignments import Assignment
from rai_shared.models.blob_keys import build_key
from rai_shared.models.retention import life_of_zip
from rai_shared.models.suites import Case, Suite
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from tests.harness import gradebook, records


def test_a_reruns_zip_lasts_as_long_as_a_submissions():
    settings = Settings(keep_builds=1)
    jobs = records.job(STAFF, assignment="lab"), records.job(assignment="lab"), records.job()
    assert [life_of_zip(job, settings) for job in jobs] == [settings.keep_submissions, settings.keep_submissions, 1]


async def test_a_solutions_zip_is_kept_for_its_tests_and_a_submissions_needs_no_write(store, settings):
    graders = Graders(settings, store, MemoryBus(), source_from_zip_of=None, fleet=None)
    suite = Suite(cases=[Case(name="one", run="./solution", time=10)])
    jobs = records.job(attempt=2), records.job(attempt=2, assignment="lab")
    for job in jobs:
        await graders.runner_of(gradebook.submission(job.id, "lab", [job.owner]), job, Assignment(name="lab"), suite)
    of_solution, of_submission = [await store.expiry.end_of(build_key(job.id, 2)) for job in jobs]
    assert of_solution > time.time() + settings.max_wait
    assert of_submission == 0
