"""The commands that ask the service something and print the answer, as text or as JSON."""

from __future__ import annotations

from argparse import Namespace

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.group import LIVE, Group
from rai_client.cli.console import Console
from rai_client.cli.handlers import job_options, print_answer, with_client
from rai_client.cli.job_output import waiting_text


@with_client
def status(client: Client, arguments: Namespace, console: Console) -> int:
    found = client.job_or_group(arguments.id)
    return print_answer(
        arguments, found.record, _group_text(found) if isinstance(found, Group) else _job_text(found.record)
    )


@with_client
def cancel(client: Client, arguments: Namespace, console: Console) -> int:
    found = client.job_or_group(arguments.id)
    found.cancel()
    if isinstance(found, Group):
        states = found.record["states"]
        live = sum(state in LIVE for state in states)
        text = f"Group {found.number}: {live:,} of {len(states):,} jobs are being cancelled."
    elif found.record["ended_at"]:
        text = f"Job {found.id} had already ended: {found.state}."
    else:
        text = f"Job {found.id}: {found.state if found.wait_briefly()['ended_at'] else 'being cancelled'}."
    return print_answer(arguments, found.record, text)


@with_client
def history(client: Client, arguments: Namespace, console: Console) -> int:
    jobs = [job.record for job in client.jobs(arguments.count)]
    rows = [_history_row(job) for job in jobs]
    used = [heading for heading in rows[0] if any(row[heading] for row in rows)] if rows else []
    table = formatting.table(used, ([row[heading] for heading in used] for row in rows))
    return print_answer(arguments, jobs, table if jobs else "You have no jobs yet.")


@with_client
def queue(client: Client, arguments: Namespace, console: Console) -> int:
    fleet = client.queue()
    return print_answer(arguments, fleet, queue_text(fleet))


def queue_text(fleet: Json) -> str:
    executors = [
        (
            row["name"],
            row["status"],
            f"{row['running']}/{row['slots']}" + (f" ({row['pending']} pending)" if row.get("pending") else ""),
            "-" if row.get("pool") else f"{row['busy_gpus']}/{len(row['gpus'])}",
            row["summary"],
        )
        for row in fleet["executors"]
    ]
    waiting = [(row["jobs"], row["needs"], row["reason"]) for row in fleet["waiting"]]
    table = (
        formatting.table(("EXECUTOR", "STATUS", "JOBS", "GPUS", "MACHINE"), executors)
        if executors
        else "No executor has joined."
    )
    if waiting:
        return table + "\n\n" + formatting.table(("WAITING", "FOR", "WHY"), waiting)
    is_any_pending = any(row.get("pending") for row in fleet["executors"])
    return f"{table}\n\nNo {'other ' * is_any_pending}job is waiting."


@with_client
def whoami(client: Client, arguments: Namespace, console: Console) -> int:
    user: Json = client.whoami() | {"url": client.url}
    limits = user["limits"]
    facts = {name: user[name] for name in ("username", "team", "access_key", "url")} | {
        "profile": client.profile.path,
        "limits": f"{formatting.duration(limits['max_time'])}, {formatting.size(limits['max_memory'])} of memory, "
        f"{formatting.size(limits['max_disk'])} of disk, {'network on request' if limits['network'] else 'no network'}",
    }
    if [course["name"] for course in user.get("courses", ())] not in ([], ["default"]):
        facts |= {"course": user["course"], "courses": ", ".join(map(_course_text, user["courses"]))}
    if "usage" in user:  # an earlier release has no quotas
        facts |= _quota_facts(user["usage"], limits)
    return print_answer(arguments, user, formatting.facts(facts))


@with_client
def check(client: Client, arguments: Namespace, console: Console) -> int:
    from rai_client.project.folder import Project

    spec = Project(arguments.path).spec(arguments.spec)
    checked = client.check(spec, job_options(client, arguments), strict=False)
    return print_answer(arguments, checked["spec"], f"{spec.name} is valid.")


def _course_text(course: Json) -> str:
    facts = course["role"], course["team"] and f"team {course['team']}", course["archived"] and "archived"
    return f"{course['name']} ({', '.join(filter(None, facts))})"


def _quota_facts(usage: Json, limits: Json) -> dict[str, str]:
    used, allowed = round(usage["gpu_hours"], 4), limits["max_gpu_hours"]
    renewal = formatting.local_time(usage["week_ends_at"], with_zone=True)
    quota = "this week, with no quota" if allowed is None else f"of {allowed:g} this week, which ends at {renewal}"
    return {
        "gpu_hours": f"{used:g} {quota}",
        "storage": f"{formatting.size(usage['storage'])} of {formatting.size(limits['max_storage'])}",
    }


def _history_row(job: Json) -> dict[str, str]:
    return {
        "ID": job["id"],
        "SUBMITTED": formatting.local_time(job["submitted_at"]),
        "STATE": _state_text(job),
        "TIME": _run_time(job),
        "NAME": formatting.shortened(job.get("name") or "", 24),
        "PROJECT": formatting.shortened(job.get("project") or "", 20),
        "COMMIT": (job.get("commit") or "")[:7],
        "COMMAND": formatting.shortened(job.get("command", ""), 30),
        "REASON": "" if job["state"] == "succeeded" and not job["exit_code"] else job["reason"] or "",
    }


def _group_text(group: Group) -> str:
    record = group.record
    facts = {"group": group.number, "name": record["name"], "submitted": formatting.local_time(record["created_at"])}
    return formatting.facts(facts | {"sweeps": ", ".join(record.get("variables", ())), "jobs": group.summary()})


def _job_text(job: Json) -> str:
    return formatting.facts(
        {
            **{name: job.get(name) for name in ("id", "name", "project", "commit", "command")},
            "state": _state_text(job),
            "reason": waiting_text(job),
            "exit code": job["exit_code"],
            "attempt": job["attempt"],
            "image": job["image"],
            "volumes": ", ".join(map(_mount_text, job.get("volumes", ()))),
            "executor": job["executor"],
            "submitted": formatting.local_time(job["submitted_at"]),
            "run time": _run_time(job),
            "peak memory": job["peak_memory"] and formatting.size(job["peak_memory"]),
            "results": job["build_url"],
        }
    )


def _mount_text(mount: Json) -> str:
    seen = "" if mount["mounted"] is None else f" version {mount['mounted']}"
    saved = "" if mount["saved"] in (None, mount["mounted"]) else f" (saved as {mount['saved']})"
    return f"{mount['owner']}/{mount['name']}{seen} at {mount['path']}{saved}"


def _state_text(job: Json) -> str:
    phase = job.get("phase")  # an older service sends none
    return f"{job['state']} ({phase})" if phase not in (None, job["state"]) else str(job["state"])


def _run_time(job: Json) -> str:
    return "" if job["run_seconds"] is None else formatting.duration(job["run_seconds"])
