"""Runs one service, or all four in one event loop. They are the same objects either way."""

import asyncio
import contextlib
import fcntl
import functools
import os
import resource
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

import structlog
from yarl import URL

from rai_admin.bootstrap.adapters import make_data_folder, open_blobs, open_bus, open_signer, open_store
from rai_admin.bootstrap.client_file import client_for, plain_client
from rai_admin.bootstrap.client_wheel import WHEEL_NAME, unfinished_wheel, wheel_for
from rai_admin.bootstrap.listeners import address_of, bind, default_address, public_address, tls_context
from rai_archiver.sources.storage import LARGE_UPLOADS_AT_ONCE
from rai_shared.collector import long_lived_objects
from rai_shared.errors import Misconfigured, Unavailable
from rai_shared.http.client import client_session
from rai_shared.http.server import serving
from rai_shared.loops import alongside, unless
from rai_shared.settings import HostPort, Settings
from rai_shared.store import Store

if TYPE_CHECKING:
    from rai_executor.service import Executor

log = structlog.get_logger()

SERVICES = ("gateway", "scheduler", "executor", "archiver")
_THREADS_FOR_REQUESTS = 16


class Running:
    """What a process has started. Leaving the stack stops it in reverse: the executor first, the store last."""

    store: Store
    url: str

    def __init__(self) -> None:
        self.executor: Executor | None = None
        self.finished = asyncio.Event()


async def serve(settings: Settings, services: Collection[str]) -> None:
    """SIGTERM lets the executor finish its jobs. SIGINT, or a second SIGTERM, stops at once."""
    stop, running = asyncio.Event(), None

    def on_sigterm() -> None:
        loop.add_signal_handler(signal.SIGTERM, stop.set)
        if running and running.executor:
            log.info("draining: running jobs finish first; another signal stops them")
            running.executor.drain()
        else:
            stop.set()

    async def run() -> None:
        nonlocal running
        async with AsyncExitStack() as stack:
            with long_lived_objects():
                running = await stack.enter_async_context(start(settings, services))
            await running.finished.wait()

    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, on_sigterm)
    loop.add_signal_handler(signal.SIGINT, stop.set)
    await unless(stop, run())


@contextlib.asynccontextmanager
async def start(settings: Settings, services: Collection[str]) -> AsyncIterator[Running]:
    """Each service is imported only where it runs."""
    alone = len(services) == 1
    _check_adapters(settings, services)
    _raise_process_limits(settings)
    make_data_folder(settings)
    running = Running()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        # Before anything slow, so that a taken port or a bad certificate is reported at once.
        tls = tls_context(settings) if "gateway" in services else None
        listener = stack.enter_context(bind(settings.listen or default_address(next(iter(services)))))
        archiver_listener = listener
        if not alone:
            stack.enter_context(_only_one_serving(settings))
            archiver_listener = stack.enter_context(_embedded_archiver_listener(settings))
            settings = settings.model_copy(update={"archiver_url": address_of(archiver_listener).url()})

        bus = await enter(open_bus(settings))
        session = await enter(client_session(settings.idle_timeout))
        if list(services) != ["executor"]:
            running.store = store = await _once_it_answers(lambda: enter(open_store(settings)))
            signer = await open_signer(settings, store)
        if "archiver" in services:
            from rai_archiver.service import Archiver

            archiver = Archiver(settings, store, bus, open_blobs(settings), signer)
            await enter(alongside(archiver.run()))
            await enter(serving(archiver.app(), archiver_listener))
        if "scheduler" in services:
            from rai_scheduler.service import Scheduler

            # With SQLite the folder's lock rules out a rival, so a restart need not wait for its own old lease.
            scheduler = Scheduler(settings, store, bus, signer, secrets.token_hex(8) if settings.mongo_url else "serve")
            await enter(alongside(scheduler.run()))
            if alone:
                await enter(serving(scheduler.app(), listener))
        if "executor" in services:
            from rai_executor.service import Executor

            running.executor = await enter(Executor.open(settings, bus, session))
            if alone:
                await enter(serving(running.executor.app(), listener))
        if "gateway" in services:
            from rai_gateway.routes.client import ClientFiles
            from rai_gateway.service import Gateway

            address = public_address(settings, address_of(listener))
            plain_client()  # now, so that an upgrade of the files on disk cannot reach a running gateway's users
            unfinished_wheel()
            client = ClientFiles(
                pyz_for=functools.partial(client_for, certificate=address.certificate),
                wheel_for=functools.partial(wheel_for, certificate=address.certificate),
                wheel_name=WHEEL_NAME,
            )
            gateway = Gateway(settings, store, bus, signer, session, client, address.certificate)
            await enter(alongside(gateway.run()))
            await enter(serving(gateway.app(*([running.executor.check] if running.executor else [])), listener, tls))
            await store.deployment.post_address(address)
        if running.executor:
            await enter(alongside(_run_until_drained(running.executor, running.finished)))
        running.url = address_of(listener).url("https" if tls else "http")
        log.info("listening", services=list(services), url=running.url)
        yield running


def _raise_process_limits(settings: Settings) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # a thousand followers are a thousand sockets
    # A job's zip or a large upload holds its thread for minutes, so each has one beside those that requests need.
    slots = settings.slots or settings.cores or os.cpu_count() or 1
    threads = ThreadPoolExecutor(_THREADS_FOR_REQUESTS + slots + LARGE_UPLOADS_AT_ONCE)
    asyncio.get_running_loop().set_default_executor(threads)


async def _run_until_drained(executor: "Executor", finished: asyncio.Event) -> None:
    await executor.run()
    finished.set()


def _check_adapters(settings: Settings, services: Collection[str]) -> None:
    if len(services) > 1:
        return
    needed = {"RAID_AMQP_URL": settings.amqp_url, "RAID_MONGO_URL": settings.mongo_url or "executor" in services}
    if missing := [name for name, value in needed.items() if not value]:
        raise Misconfigured(f"A service on its own needs {' and '.join(missing)}. For one machine, run `raid serve`.")


def _embedded_archiver_listener(settings: Settings) -> socket.socket:
    """Any free port on loopback, unless the operator has named an address for executors elsewhere to reach."""
    if "archiver_url" not in settings.model_fields_set:
        return bind(HostPort("127.0.0.1", 0))
    url = URL(settings.archiver_url)
    return bind(HostPort(url.host or "", url.port or 0))


@contextlib.contextmanager
def _only_one_serving(settings: Settings) -> Iterator[None]:
    with (settings.data / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Misconfigured(f"Another raid is serving {settings.data}. Stop it, or set RAID_DATA.") from None
        yield


async def _once_it_answers(connect: Callable[[], Awaitable[Store]]) -> Store:
    """Services and their database may start in any order."""
    while True:
        try:
            return await connect()
        except Unavailable as error:
            log.warning("waiting for the store", cause=str(error))
            await asyncio.sleep(2)
