"""`raid doctor`: tries each part that these settings name, and says how to mend what does not work."""

import argparse
import io
import secrets
import shutil
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Literal, NamedTuple

import aiohttp

from rai_admin.adapters import make_data_folder, open_blobs, open_bus, open_store
from rai_admin.engine_host import answering_engine
from rai_admin.fleet import has_scheduler
from rai_admin.listening import tls_context
from rai_executor.engine import Engine
from rai_executor.machine import describe_machine
from rai_shared.errors import Misconfigured, Unavailable
from rai_shared.fleet import Machine, islands, most_nodes
from rai_shared.images import STOCK_IMAGE
from rai_shared.jobs import Needs
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import counted, size_text


class Finding(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    part: str
    text: str


async def doctor(settings: Settings, arguments: argparse.Namespace) -> int:
    """1 if anything failed."""
    # An executor's host has the broker's address and not the database's.
    is_executor_host = settings.amqp_url and not settings.mongo_url
    checks: list[tuple[str, Callable[[Settings], AsyncIterator[Finding]], str]] = [
        ("data", _data, "Set RAID_DATA to a folder that this user can write to."),
        ("bus", _bus, "Start RabbitMQ, and check the host, account and vhost in RAID_AMQP_URL."),
        (
            "store",
            _store,
            "Start MongoDB, and check RAID_MONGO_URL." if settings.mongo_url else "Check the data folder.",
        ),
        ("blobs", _blobs, "Check the RAID_S3_* settings, and that the bucket exists." if settings.s3_url else ""),
        ("engine", _engine, ""),
    ]
    failed = False
    for part, check, remedy in checks:
        if not (is_executor_host and part in ("store", "blobs")):
            try:
                async for finding in check(settings):
                    failed |= _report(finding)
            except (Misconfigured, Unavailable, OSError) as error:
                failed |= _report(Finding("FAIL", part, f"{str(error).rstrip('.')}. {remedy}".strip()))
    return int(failed)


def _report(finding: Finding) -> bool:
    print(f"{finding.level:<6}{finding.part:<11}{finding.text}", flush=True)
    return finding.level == "FAIL"


async def _data(settings: Settings) -> AsyncIterator[Finding]:
    make_data_folder(settings)
    (probe := settings.data / f".doctor-{secrets.token_hex(4)}").touch()
    probe.unlink()
    free = shutil.disk_usage(settings.data).free
    text = f"{settings.data} has {size_text(free)} free"
    if free < settings.min_free_disk:
        yield Finding("FAIL", "data", f"{text}, so no job is taken. Free some space, or lower RAID_KEEP_BUILDS.")
    else:
        yield Finding("ok", "data", text)


async def _bus(settings: Settings) -> AsyncIterator[Finding]:
    async with open_bus(settings) as bus:
        await bus.check()
    yield Finding("ok", "bus", "RabbitMQ answers" if settings.amqp_url else "in-process")


async def _store(settings: Settings) -> AsyncIterator[Finding]:
    async with open_store(settings) as store:
        users = await store.users()
        text = f"{'MongoDB' if settings.mongo_url else 'SQLite'}, {counted(len(users), 'user')}"
        yield Finding("ok", "store", text if users else f"{text}. Add one with `raid user add NAME`.")
        async for finding in _services(settings, store):
            yield finding


async def _services(settings: Settings, store: Store) -> AsyncIterator[Finding]:
    try:
        tls_context(settings)
    except Misconfigured as error:
        yield Finding("FAIL", "tls", str(error))
    if not await has_scheduler(store):
        if not settings.amqp_url:
            yield Finding("warn", "service", "It is not running. Start it with `raid serve`.")
            return
        yield Finding("FAIL", "scheduler", "None is running, so jobs wait. Start one with `raid scheduler`.")
    else:
        yield Finding("ok", "scheduler", "one is in charge")
        executors = [row for row in (await store.board()).executors if row.status != "gone"]
        for row in executors:
            if row.status != "ready":
                remedy = f"`raid drain --undo {row.name}` ends that" if row.status == "draining" else "See its log"
                yield Finding(
                    "warn",
                    "executors",
                    f"{row.name} is {row.status}{f': {row.trouble}' * bool(row.trouble)}. {remedy}.",
                )
        if ready := sum(row.status == "ready" for row in executors):
            yield Finding("ok", "executors", f"{ready} ready")
            yield _room_for_nodes([row.machine for row in executors])
        else:
            yield Finding("FAIL", "executors", "None takes jobs. Start one with `raid executor`.")
    if address := await store.address():
        yield await _health_of("gateway", address.url, "Start `raid gateway`, or mend RAID_PUBLIC_URL.")
    else:
        yield Finding("FAIL", "gateway", "None has ever run. Start one with `raid gateway`.")
    if settings.amqp_url:
        yield await _health_of("archiver", settings.archiver_url, "Start `raid archiver`, or mend RAID_ARCHIVER_URL.")


def _room_for_nodes(machines: list[Machine]) -> Finding:
    most = most_nodes(Needs(), machines)
    text = f"a job can have up to {counted(most, 'node')}"
    engines = {machine.host for machine in machines}
    joined = max((len({machines[index].host for index in island}) for island in islands(machines)), default=1)
    if joined > 1 and all(machine.swarm for machine in machines):
        return Finding("ok", "nodes", f"{text}, across {joined} engines")
    if len(engines) == 1:
        return (
            Finding("ok", "nodes", f"{text}, on one engine")
            if most > 1
            else Finding("warn", "nodes", f"{text}. Raise RAID_SLOTS.")
        )
    return Finding(
        "warn",
        "nodes",
        f"{text}, and can span only {joined} of the {len(engines)} engines. Run `docker swarm init` on one executor's "
        "machine and the `docker swarm join` that it prints on the others, with 2377/tcp, 7946/tcp, 7946/udp and "
        "4789/udp open between them and closed to all else.",
    )


async def _health_of(service: str, url: str, remedy: str) -> Finding:
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session,
            session.get(f"{url}/healthz", ssl=False) as response,  # no secret is sent, and profiles pin the certificate
        ):
            answer = await response.json(content_type=None)
    except (aiohttp.ClientError, TimeoutError, ValueError):
        return Finding("FAIL", service, f"{url} does not answer. {remedy}")
    return Finding("ok", service, f"{url} is healthy") if response.ok else Finding("FAIL", service, answer["detail"])


async def _blobs(settings: Settings) -> AsyncIterator[Finding]:
    blobs, key = open_blobs(settings), f"doctor/{secrets.token_hex(4)}"
    await blobs.put(key, io.BytesIO(b"probe"))
    await blobs.size(key)
    await blobs.delete(key)
    yield Finding("ok", "blobs", f"{settings.s3_url or settings.data / 'blobs'} takes writes")


async def _engine(settings: Settings) -> AsyncIterator[Finding]:
    try:
        url = await answering_engine(settings)
    except Misconfigured as error:
        if not settings.mongo_url or settings.docker_host:
            raise
        yield Finding("warn", "engine", f"Only an executor needs one. {error}")
        return
    if not _filters_by_reverse_path():
        remedy = "Set the sysctl net.ipv4.conf.all.rp_filter=2."
        yield Finding("warn", "engine", f"A job of several nodes could send UDP to this machine. {remedy}")
    if not url:
        yield Finding("ok", "engine", "none answers, so raid runs a private one")
        return
    async with Engine.connect(url) as engine:
        info = await engine.info()
        machine = await describe_machine(settings, info)
        yield Finding("ok", "engine", f"Docker {info['ServerVersion']}: {machine}")
        if not info.get("SwapLimit"):
            yield Finding(
                "warn", "engine", "It cannot keep jobs out of swap. Boot with swapaccount=1, or turn swap off."
            )
        if machine.gpus and "nvidia" not in info["Runtimes"] and not shutil.which("nvidia-container-runtime-hook"):
            yield Finding(
                "FAIL", "gpus", "Docker cannot hand them out. Install nvidia-container-toolkit and restart it."
            )
        if settings.network and not await engine.has_network(settings.job_network):
            yield Finding("FAIL", "network", f"The engine has no network {settings.job_network}. Set RAID_JOB_NETWORK.")
        if await engine.image(settings.default_image):
            yield Finding("ok", "image", f"{settings.default_image} is here")
        elif settings.default_image == STOCK_IMAGE:
            yield Finding(
                "warn", "image", "The first job waits for the default image to be fetched. `raid demo` does that."
            )
        else:
            yield Finding(
                "warn", "image", f"The first job waits for a pull. Run `docker pull {settings.default_image}`."
            )


def _filters_by_reverse_path() -> bool:
    """On a bridge that is made now, the kernel takes the higher of these two."""
    return any(int(Path(f"/proc/sys/net/ipv4/conf/{name}/rp_filter").read_text()) for name in ("all", "default"))
