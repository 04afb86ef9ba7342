"""From a submit file to an accepted group."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from typing import Callable, NamedTuple

from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.group import Group
from rai_client.api.job_request import JobOptions, name_and_variables, origin_of
from rai_client.api.upload import send_tree
from rai_client.condor.errors import Mistake, at
from rai_client.condor.parse.submit_file import Cluster
from rai_client.condor.run.plans import Plan, Plans
from rai_client.condor.translate.destinations import Destinations, destinations_of
from rai_client.condor.translate.environment import is_shell_name
from rai_client.condor.translate.group_member import is_sent, member_for, refuse_the_impossible
from rai_client.condor.translate.inputs import Inputs
from rai_client.condor.translate.machine_ad import matched
from rai_client.condor.translate.preview import report_warnings, some_of
from rai_client.errors import Failure, Refused
from rai_client.project.folder import Spec
from rai_client.reporter import Reporter

_MOST_CHECKED = 10  # specs before the upload; the submission checks all
_MOST_NODES = 256  # that any service allows
_COMMANDS_FOR_KEYS = {
    "resources.nodes": "machine_count",
    "resources.limits.memory": "request_memory",
    "resources.limits.disk": "request_disk",
    "resources.limits.time": "allowed_execute_duration",
    "resources.cpu.count": "request_cpus",
    "resources.gpu.count": "request_gpus",
    "rai.image": "docker_image",
    "List what the job does not need in .raiignore": "Name less in transfer_input_files",
    "list it in .raiignore": "leave it out of transfer_input_files",
    "the project has": "the inputs have",
}


class _Draft(NamedTuple):
    members: list[Json]
    destinations: list[Destinations]
    inputs: Inputs


def submit(client: Client, read: Callable[[int], Cluster], options: JobOptions, plans: Plans, limits: Json) -> Plan:
    """`read` gives the submit file's jobs as they are in a cluster of that number."""
    with tempfile.TemporaryDirectory() as drafts, _in_condors_words():
        # With the number that the cluster will probably get, so that a refusal uses none up.
        likely = read(max((group["number"] for group in client.groups()), default=0) + 1)
        _try_out(client, likely, options, limits, drafts)
        group = client.open_group(name := likely.jobs[0].batch_name or os.path.basename(likely.files[0]))
        cluster = read(group.number)
        draft = _draft(cluster, Inputs(client.profile.path, limits["max_files"], drafts), limits)
        origin = f"{os.getcwd()}/{name}"
        source = send_tree(client.transport, draft.inputs.items, limits, name="the inputs", origin=origin)
        plan = _plan(group.record, cluster, draft.destinations)
        plans.save(plan)  # first, so that no accepted job is without one
        _start(group, source, draft.members, options, client)
    return plan


def _try_out(client: Client, cluster: Cluster, options: JobOptions, limits: Json, drafts: str) -> None:
    """All but the upload."""
    name = cluster.files[0]
    if not 0 < len(cluster.jobs) <= limits["max_group"]:
        report_warnings(cluster, client.reporter)
        raise Failure(f"{name} makes {len(cluster.jobs):,} jobs, and a cluster has from 1 to {limits['max_group']:,}.")
    draft = _draft(cluster, inputs := Inputs(client.profile.path, limits["max_files"], drafts), limits)
    for spec in list(dict.fromkeys(member["spec"] for member in draft.members))[:_MOST_CHECKED]:
        client.check(Spec(os.path.basename(name), spec), options, warn=False)
    report_warnings(cluster, client.reporter)
    _report_notes(cluster, inputs.notes, limits, client.reporter)


def _draft(cluster: Cluster, inputs: Inputs, limits: Json) -> _Draft:
    members, destinations = [], []
    for job in cluster.jobs:
        with at(cluster.files[0] + f", job {job.process}" * bool(job.process)):
            refuse_the_impossible(first := matched(job))
            destinations.append(
                destinations_of(first, [matched(job, node) for node in range(1, min(job.nodes, _MOST_NODES))])
            )
            members.append(member_for(first, destinations[-1], inputs, limits))
    with at(cluster.files[0]):
        _check_destinations(destinations, cluster.files)
    return _Draft(members, destinations, inputs)


def _check_destinations(destinations: list[Destinations], submit_files: list[str]) -> None:
    """Now, and not after an hour's run."""
    logs = {os.path.realpath(each.log) for each in destinations if each.log}
    streams = {path for each in destinations for path in each.streams.values()}
    uses = [logs, set(map(os.path.realpath, streams)), set(map(os.path.realpath, submit_files))]
    if twice := uses[0] & uses[1] or (uses[0] | uses[1]) & uses[2]:
        raise Mistake(f"{min(twice)} is two of the submit file, the log and the output; give each a name of its own")
    for path in sorted(logs | streams):
        if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)) or path.endswith("/"):
            raise Mistake(f"{path} is a folder, a link or a device; name a file for output, error and log")
    folders = {os.path.dirname(path) for each in destinations for path in each.files if path != "/dev/null"}
    for folder in sorted(folders | {each.folder for each in destinations}):
        nearest = os.path.abspath(folder)
        while not os.path.exists(nearest) and nearest != os.path.dirname(nearest):
            nearest = os.path.dirname(nearest)
        if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK)):
            raise Mistake(f"results cannot be written to {folder}; name a folder that you can write to")


def _report_notes(cluster: Cluster, notes: list[str], limits: Json, reporter: Reporter) -> None:
    jobs = cluster.jobs
    if names := sorted({name for job in jobs for name in job.environment if not is_shell_name(name)}):
        reporter.warn(f"not passed on, because a shell cannot hold the name: {some_of(names)}")
    if not limits["network"] and any(job.network_type not in (None, "none") for job in jobs):
        reporter.warn("docker_network_type has no effect, because you have no grant for the network")
    programs = {job.executable or "" for job in jobs if job.transfers_executable is None and is_sent(job)}
    if absolute := sorted(filter(os.path.isabs, programs)):
        reporter.say(f"Sending this machine's {some_of(absolute)}. For the image's, add transfer_executable = false.")
    for note in notes[:_MOST_CHECKED]:
        reporter.say(note)


def _plan(group: Json, cluster: Cluster, destinations: list[Destinations]) -> Plan:
    logs = {each.log for each in destinations if each.log}
    starts = {path: os.path.getsize(path) if os.path.exists(path) else 0 for path in logs}
    return Plan(group["number"], group["created_at"], list(map(os.path.abspath, cluster.files)), starts, destinations)


def _start(group: Group, source: str, members: list[Json], options: JobOptions, client: Client) -> None:
    request = {"source": source, "spec": members[0]["spec"], "architecture": options.architecture}
    try:
        group.submit(
            request | {"queue": options.queue, **name_and_variables(options)},
            members,
            origin_of(options, client.profile),
        )
    except KeyboardInterrupt:
        client.reporter.say(f"Cluster {group.number} may have been accepted: `rai condor q` tells.")
        raise


@contextlib.contextmanager
def _in_condors_words() -> Iterator[None]:
    """The service and the uploader speak of rai_build.yml and its project."""
    try:
        yield
    except Failure as failure:
        text = re.sub(r", line 1\b", "", str(failure)) if isinstance(failure, Refused) else str(failure)
        for theirs, ours in _COMMANDS_FOR_KEYS.items():
            text = text.replace(theirs, ours)
        raise Failure(text) from None
