"""The staff's orders to grade an assignment's submissions again, or to run them again."""

from typing import NamedTuple

from rai_course.actor import Actor
from rai_course.grading.reruns import rerun_alone, retry_failures
from rai_shared.errors import Refusal
from rai_shared.models.assignments import name_of, user_of
from rai_shared.units import counted

MOST_RERUNS = 100  # of one submission, in one order
REGRADING = "The service now grades every submission again. A score stays until a new one replaces it."


class Rerun(NamedTuple):
    chosen: set[str]  # the submissions
    queued: set[str]  # their new runs
    retried: set[str]  # runs whose grader or job had failed
    objections: dict[str, Refusal]  # by entrant: why no machine could take it


async def regrade(actor: Actor, name: str) -> str:
    """Returns what happens now, in sentences."""
    assignment = await actor.assignment(name)
    await actor.store.submissions.request_regrade(assignment)
    await actor.record("regrade", f"Every submission to {assignment.name} is graded again.", assignment=assignment.name)
    retried = await retry_failures(actor.store, await actor.standings(name))
    return f"{REGRADING} {retrying_text(len(retried))}".rstrip()


async def drop_kept_scores(actor: Actor, name: str) -> str:
    """Lets each regrade that gave no score stand."""
    standings, dropped = await actor.standings(name), 0
    for run in (run for result in standings.results for run in result.runs if run.failed_regrade):
        if await actor.store.submissions.replace(run.but(grade=run.failed_regrade, failed_regrade=None)):
            dropped += 1
            await actor.record(
                "regrade",
                f"Submission {run.rerun_of or run.id} loses the score that earlier rules gave.",
                assignment=run.assignment,
                user=user_of(run.entrant),
                before={"score": run.grade.score if run.grade else None},
                after={"score": None},
            )
    return f"Dropped {counted(dropped, 'score')} that earlier rules gave."


async def rerun(actor: Actor, name: str, times: int, team: str | None, key: str | None = None) -> Rerun:
    """Each submission that counts, with a machine to itself. A second order with the same `key` adds no runs."""
    if not 1 <= times <= MOST_RERUNS:
        raise Refusal(422, f"A submission is run again from 1 to {MOST_RERUNS} times. Choose such a number.")
    store, standings = actor.store, await actor.standings(name)
    assignment, counting = standings.assignment, (result.submission for result in standings.counted())
    chosen = [each for each in counting if not team or team.casefold() == name_of(each.entrant).casefold()]
    if not chosen:
        raise Refusal(422, f"{team or 'The class'} has submitted nothing to {assignment.name}.")
    retried = await retry_failures(store, standings)
    queued, objections = await rerun_alone(store, actor.settings, assignment, chosen, times, key)
    if queued:
        whose = f"the {chosen[0].entrant}" if team else "the class"
        summary = f"Queued {counted(len(queued), 'run')} of what {whose} has submitted to {assignment.name}."
        await actor.record(
            "rerun", summary, assignment=assignment.name, user=user_of(chosen[0].entrant) if team else ""
        )
    return Rerun({each.id for each in chosen}, queued, retried, objections)


def retrying_text(runs: int) -> str:
    return f"Trying {counted(runs, 'run')} again, whose grader or job failed." if runs else ""
