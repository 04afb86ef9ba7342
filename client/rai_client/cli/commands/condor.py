"""`rai condor submit`, `wait`, `q` and `rm`."""

from __future__ import annotations

import contextlib
import json
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Callable

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.group import Group, summary
from rai_client.cli.console import GREEN, RED, YELLOW, Console
from rai_client.cli.handlers import asks_for_a_group, job_options, print_answer, with_client
from rai_client.condor.parse.submit_file import ASSIGNMENT, Cluster, read_cluster
from rai_client.condor.run import submission
from rai_client.condor.run.collector import Outcome, cluster_numbered, collect, collect_removed, plan_to_collect
from rai_client.condor.run.plans import Plans
from rai_client.condor.run.user_log import UserLog
from rai_client.condor.translate.preview import preview
from rai_client.errors import Failure

_MOST_LISTED = 100


def dry_run(arguments: Namespace, console: Console) -> int:
    os.chdir(arguments.path)
    jobs = preview(_reader_of(arguments.words)(1), console, in_full=arguments.verbose)
    print(json.dumps({"count": len(jobs), "jobs": jobs}, indent=2))
    return 0


@with_client
def submit(client: Client, arguments: Namespace, console: Console) -> int:
    if arguments.output or arguments.spec or asks_for_a_group(arguments):
        raise Failure(
            "--output, -f, --array and --sweep are for rai_build.yml. A submit file says those things itself."
        )
    user = client.whoami()
    plans = Plans(client.url, user["username"])
    client.profile = client.profile._replace(path=client.profile.path and client.profile.path.absolute())
    os.chdir(arguments.path)
    plan = submission.submit(client, _reader_of(arguments.words), job_options(client, arguments), plans, user["limits"])
    with _leaving_it_running(plan.number, console):
        UserLog(plan, client.url).submitted()
        console.say(f"{len(plan.jobs):,} job(s) submitted to cluster {plan.number}.")
        if not arguments.detach:
            return _conclude(plan.number, collect(client, plans, plan), arguments, console)
    return print_answer(arguments, {"cluster": plan.number, "count": len(plan.jobs)}, plan.number)


@with_client
def wait(client: Client, arguments: Namespace, console: Console) -> int:
    plans = Plans(client.url, client.whoami()["username"])
    plan = plan_to_collect(client, plans, arguments.cluster)
    with _leaving_it_running(plan.number, console):
        return _conclude(plan.number, collect(client, plans, plan), arguments, console)


@with_client
def q(client: Client, arguments: Namespace, console: Console) -> int:
    if arguments.cluster:
        jobs = _jobs_of(cluster_numbered(client, arguments.cluster), console)
        rows = [(f"{job['group']}.{job['index']}", job["id"], job["state"], job["reason"] or "") for job in jobs]
        return print_answer(arguments, jobs, formatting.table(("JOB", "ID", "STATE", "REASON"), rows))
    clusters = client.groups()
    headings = ("CLUSTER", "BATCH_NAME", "SUBMITTED", "DONE", "RUN", "IDLE", "FAILED", "REMOVED", "TOTAL")
    text = formatting.table(headings, map(_row, clusters)) if clusters else "You have no clusters yet."
    return print_answer(arguments, clusters, text)


@with_client
def rm(client: Client, arguments: Namespace, console: Console) -> int:
    for number, process in arguments.targets:
        group = cluster_numbered(client, number)
        if process is None:
            group.cancel()
            print(f"All jobs in cluster {number} have been marked for removal")
        elif process < len(group.record["states"]):
            group.job(process).cancel()
            print(f"Job {number}.{process} marked for removal")
        else:
            raise Failure(f"There is no job {number}.{process}. `rai condor q {number}` lists the cluster's.")
    plans = Plans(client.url, client.whoami()["username"])
    for number, process in arguments.targets:
        collect_removed(client, cluster_numbered(client, number), plans, process)
    return 0


def _reader_of(words: list[str]) -> Callable[[int], Cluster]:
    definitions = [word for word in words if ASSIGNMENT.fullmatch(word) and not os.path.isfile(word)]
    files = [word for word in words if word not in definitions]
    if len(files) != 1:
        raise Failure("Name one submit file, as in `rai condor submit job.sub` or `rai condor submit n=5 job.sub`.")
    return lambda number: read_cluster(files[0], number, definitions)


@contextlib.contextmanager
def _leaving_it_running(number: int, console: Console) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError, Failure):
        advice = f"`rai condor wait {number}` collects its results, and `rai condor rm {number}` cancels it"
        console.say(f"Cluster {number} goes on: {advice}.", YELLOW)
        raise


def _conclude(number: int, outcome: Outcome, arguments: Namespace, console: Console) -> int:
    console.say(f"Cluster {number}: {summary(outcome.states)}.", RED if outcome.status else GREEN)
    if arguments.json:
        print(json.dumps({"cluster": number, "counts": Counter(outcome.states)}, indent=2))
    return outcome.status


def _jobs_of(group: Group, console: Console) -> list[Json]:
    """Of a large cluster, those that went wrong or are running come before the rest."""
    states = group.record["states"]
    telling = sorted(range(len(states)), key=lambda process: states[process] in ("succeeded", "queued", "cancelled"))
    if len(states) > _MOST_LISTED:
        console.say(f"Showing {_MOST_LISTED} of {len(states):,} jobs: {summary(states)}.")
    return [group.job(process).record for process in sorted(telling[:_MOST_LISTED])]


def _row(cluster: Json) -> list[object]:
    counts = cluster["counts"]
    done, running, idle, removed = (counts.get(state, 0) for state in ("succeeded", "running", "queued", "cancelled"))
    pending = cluster.get("pending", 0)  # an older service sends none
    running, idle = running - pending, idle + pending
    total = sum(counts.values())
    numbers = (done, running, idle, total - done - running - idle - removed, removed, total)
    submitted = datetime.fromisoformat(cluster["created_at"].replace("Z", "+00:00")).astimezone()
    return [cluster["number"], cluster["name"], f"{submitted:%Y-%m-%d %H:%M}", *(count or "_" for count in numbers)]
