"""What a grace period promises on every engine."""

from tests.harness.clients import zip_of

# It saves slowly, and is not the child of the job's own shell.
SAVER = {
    "saver.sh": "sh /src/inner.sh; touch went-on",
    "inner.sh": """trap 'sleep 1; echo $((RAI_DEADLINE - $(date +%s))) >saved; exit' TERM
        echo working; sleep 600 & wait""",
}


def assert_grace_is_given(student):
    """Neither job takes all of its grace period."""
    commands = "sh /src/saver.sh", "touch went-on"
    timed_out = student.submit(*commands, files=SAVER, limits={"time": "102s", "grace": "100s"})
    cancelled = student.submit(*commands, files=SAVER, limits={"time": "500s", "grace": "100s"}, query="?terminal=true")
    student.wait_for_output(cancelled, "working")
    student.cancel(cancelled)
    for job_id, state, seconds_left in (
        (timed_out, "timed_out", range(60, 101)),
        (cancelled, "cancelled", range(400, 500)),
    ):
        job = student.wait(job_id)
        assert (job["state"], zip_of(job).namelist(), job["run_seconds"] < 100) == (state, ["saved"], True), job
        assert int(zip_of(job).read("saved")) in seconds_left
        assert "The job gets SIGTERM now, and is killed in 1m40s." in student.events(job)
