"""`raid fleet`, `drain` and `cancel`."""

import argparse
import asyncio
import sys
import time

from rai_admin.commands.declaration import Commands, add_command, on_store
from rai_client.cli.commands.queries import queue_text
from rai_client.formatting import table
from rai_shared.errors import Misconfigured
from rai_shared.models.fleet import Drain, FleetSnapshot
from rai_shared.models.jobs import State
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import counted, duration_text


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "fleet", "show the executors, their load, and what waits", on_store(show))
    parser.add_argument("--json", action="store_true")
    parser = add_command(commands, "drain", "let executors finish their jobs and take no more", on_store(drain))
    parser.add_argument("names", nargs="*", metavar="NAME", help="as `raid fleet` lists them")
    parser.add_argument("--all", action="store_true", help="every executor")
    parser.add_argument("--wait", action="store_true", help="return only when their jobs have ended")
    parser.add_argument("--undo", action="store_true", help="let them take jobs again")
    parser = add_command(commands, "cancel", "cancel anyone's jobs", on_store(cancel))
    parser.add_argument("ids", nargs="*", metavar="ID")
    parser.add_argument("--user", metavar="NAME", help="all of this user's")


async def show(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    snapshot = await store.deployment.snapshot()
    if not await has_scheduler(store):
        print("No scheduler is running, so this is how things stood when one last did.", file=sys.stderr)
    if arguments.json:
        print(snapshot.model_dump_json(indent=2))
        return
    from rai_gateway.api.queue import queue_in

    print(queue_text(queue_in(snapshot, tells_trouble=True).model_dump(mode="json")))
    for row in snapshot.executors:
        if row.trouble and row.status != "gone":
            print(f"{row.name} takes no jobs: {row.trouble}.")
    for owner, reason in snapshot.held:
        print(f"Each job of {owner} that needs a GPU waits: {reason}.")
    jobs = await store.jobs.live()
    running = [
        (
            job.id,
            job.owner,
            job.placements[0].executor,
            duration_text(round(time.time() - job.started_at)),
            job.work.image,
        )
        for job in jobs
        if job.started_at
    ]
    if running:
        print("\n" + table(("RUNNING", "OWNER", "EXECUTOR", "SINCE", "IMAGE"), running))
    pending = [
        (job.id, job.owner, job.placements[0].executor, job.holdup.reason if job.holdup else "-")
        for job in jobs
        if job.is_pending
    ]
    if pending:
        print("\n" + table(("PENDING", "OWNER", "EXECUTOR", "WHY"), pending))


async def drain(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    names = _executors_named(arguments, await store.deployment.snapshot(), await store.draining())
    for name in names:
        await (store.drains.delete(executor=name) if arguments.undo else store.drains.put(Drain(executor=name)))
        after = "takes jobs again" if arguments.undo else f"takes no new jobs until `raid drain --undo {name}`"
        print(f"{name} {after}.")
    # Once the snapshot shows it, no job that is submitted afterwards can land there.
    while not arguments.undo and await has_scheduler(store):
        rows = [row for row in (await store.deployment.snapshot()).executors if row.name in names]
        if not any(row.status in ("ready", "sick") or (arguments.wait and row.running) for row in rows):
            print(f"{counted(sum(row.running for row in rows), 'job')} still running there.")
            break
        await asyncio.sleep(0.2)


async def cancel(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    if not arguments.ids and not arguments.user:
        raise Misconfigured("Name the jobs, or their owner with --user. `raid fleet` lists those that run.")
    if arguments.user not in (None, STAFF) and not await store.users.get(name=arguments.user):
        raise Misconfigured(f"There is no user {arguments.user}. `raid user list` shows who there is.")
    jobs = await store.jobs.live(arguments.user) if arguments.user else []
    for job_id in arguments.ids:
        if not (job := await store.jobs.get(job_id)):
            raise Misconfigured(
                f"There is no job {job_id}, so nothing was cancelled. `raid fleet` lists those that run."
            )
        jobs.append(job)
    # Those that wait go first, or each would take the slot of one that has just been stopped.
    live = sorted((job for job in jobs if not job.state.is_final), key=lambda job: job.state is State.RUNNING)
    for job in live:
        await store.jobs.request_cancel(job.id)
    print(f"Cancelling {counted(len(live), 'job')}; {len(jobs) - len(live)} had already ended.")


async def has_scheduler(store: Store) -> bool:
    """A lease that ends at once can be taken only if nobody holds one, and keeps nobody out."""
    return not await store.deployment.lead("raid", time.time(), until=0)


def _executors_named(arguments: argparse.Namespace, snapshot: FleetSnapshot, draining: set[str]) -> list[str]:
    present = [row.name for row in snapshot.executors if row.status != "gone"]
    known = {row.name for row in snapshot.executors} | draining
    if not arguments.names and (arguments.all or len(present) == 1):
        return sorted(draining) if arguments.undo else present
    if not arguments.names or not known.issuperset(arguments.names):
        raise Misconfigured(f"Name executors of the fleet, or say --all. It has: {', '.join(present) or 'none'}.")
    return list(arguments.names)
