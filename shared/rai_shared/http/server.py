"""What every service's HTTP side shares: errors as problem+json, health, metrics and streamed bodies."""

import asyncio
import contextlib
import logging
import socket
import ssl
import struct
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from http import HTTPStatus
from typing import Any

import structlog
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from rai_shared.errors import Refusal, Unavailable
from rai_shared.units import MIB, duration_text, size_text

log = structlog.get_logger()

MAX_DOCUMENT_SIZE = 2 * MIB  # of a body that is read whole
IDLE_TIMEOUT = web.AppKey("idle_timeout", float)
_ACCEPTED_AT_ONCE = 16
_SINCE_LAST_DATA = struct.Struct("52xI")  # tcpi_last_data_recv of Linux's tcp_info, in milliseconds
_LONGEST_TICK = 10  # milliseconds by which that may be too much
_STARTED = web.RequestKey("started", bool)

HealthCheck = Callable[[], Awaitable[None]]  # raises Unavailable


metrics = make_aiohttp_handler()


def application(idle_timeout: float, *checks: HealthCheck) -> web.Application:
    async def healthz(request: web.Request) -> web.Response:
        return await health(checks)

    app = application_without_routes(idle_timeout)
    app.add_routes([web.get("/healthz", healthz), web.get("/metrics", metrics)])
    return app


def application_without_routes(idle_timeout: float) -> web.Application:
    app = web.Application(middlewares=[_answer_failures])
    _interrupt_readers_at_shutdown(app)
    app[IDLE_TIMEOUT] = idle_timeout
    return app


async def health(checks: Iterable[HealthCheck]) -> web.Response:
    try:
        for check in checks:
            await check()
    except Unavailable as error:
        return _problem(503, str(error))
    return web.json_response({"status": "ok"})


@contextlib.asynccontextmanager
async def serving(
    app: web.Application, listener: socket.socket, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    logging.getLogger("aiohttp.server").addFilter(_is_not_about_a_malformed_request)
    runner = web.AppRunner(
        app,
        access_log=None,  # it would record signed links
        auto_decompress=False,
        handler_cancellation=False,  # a client that leaves must not interrupt a write
        keepalive_timeout=app[IDLE_TIMEOUT],
        shutdown_timeout=0.5,
    )
    await runner.setup()
    try:
        # libuv accepts one connection for each socket in a turn of the loop, and on a busy night more come than that.
        for each in listener, *(listener.dup() for _ in range(_ACCEPTED_AT_ONCE - 1)):
            await web.SockSite(runner, each, ssl_context=tls, backlog=2048).start()
        yield
    finally:
        await runner.cleanup()


def last_arrival(request: web.Request) -> float:
    """When the kernel last got a byte on the request's connection, which may be long before a busy process reads it."""
    now, connection = time.time(), request.get_extra_info("socket")
    with contextlib.suppress(OSError, AttributeError):  # it is closed already, or this is not Linux
        facts = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _SINCE_LAST_DATA.size)
        return now - max(int(*_SINCE_LAST_DATA.unpack(facts)) - _LONGEST_TICK, 0) / 1000
    return now


async def body_blocks(request: web.Request, limit: int, what: str) -> AsyncIterator[bytes]:
    """The request's body, refused as soon as it is known to pass the limit, or when it stalls."""
    too_large = Refusal(413, f"{what} is larger than the limit of {size_text(limit)}. Send less.")
    if (request.content_length or 0) > limit:
        raise too_large
    idle_timeout, received = request.app[IDLE_TIMEOUT], 0
    while True:
        try:
            async with asyncio.timeout(idle_timeout):
                block = await request.content.readany()
        except TimeoutError:
            raise Refusal(408, f"{what} stalled for {duration_text(idle_timeout)}. Try again.") from None
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise Refusal(400, f"{what} broke off before its end. Try again.") from None
        if not block:
            return
        received += len(block)
        if received > limit:
            raise too_large
        yield block


async def whole_body(request: web.Request, limit: int = MAX_DOCUMENT_SIZE, what: str = "The request") -> bytes:
    return b"".join([block async for block in body_blocks(request, limit, what)])


async def stream(
    request: web.Request, response: web.StreamResponse, blocks: AsyncIterable[bytes]
) -> web.StreamResponse:
    """Sends the blocks at the reader's pace, and lets go of a reader who has left or stalled."""
    request[_STARTED] = True
    await response.prepare(request)
    if request.method != "HEAD":
        async for block in blocks:
            if request.transport is None:
                break
            try:
                async with asyncio.timeout(10 * request.app[IDLE_TIMEOUT]):  # someone may be reading in `less`
                    await response.write(block)
            except (ConnectionError, TimeoutError):
                raise Refusal(408, "The reader has left or stalled.") from None
    return response


def _interrupt_readers_at_shutdown(app: web.Application) -> None:
    """Streams never end by themselves, and their readers resume."""
    readers: set[asyncio.Task[Any] | None] = set()

    @web.middleware
    async def note_reader(request: web.Request, handler: Handler) -> web.StreamResponse:
        readers.add(task := asyncio.current_task() if request.method == "GET" else None)
        try:
            return await handler(request)
        finally:
            readers.discard(task)

    async def interrupt(app: web.Application) -> None:
        for task in filter(None, readers):
            task.cancel()

    app.middlewares.append(note_reader)
    app.on_shutdown.append(interrupt)


@web.middleware
async def _answer_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    structlog.contextvars.clear_contextvars()
    if job_id := request.match_info.get("job"):
        structlog.contextvars.bind_contextvars(job=job_id)
    try:
        return await handler(request)
    except Refusal as refusal:
        response = _problem(refusal.status, str(refusal))
        if refusal.retry_after is not None:
            response.headers["Retry-After"] = str(refusal.retry_after)
    except web.HTTPException as error:
        response = _problem(error.status, f"There is no route {request.method} {request.rel_url.raw_path}.")
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
    except ConnectionError:
        response = _problem(408, "The connection was lost. Try again.")
    except Unavailable as error:
        log.warning("request failed", path=request.path, cause=str(error))
        response = _problem(503, "A part of the service is not answering. Try again in a moment.")
        response.headers["Retry-After"] = "1"
    except Exception:
        log.exception("request failed", path=request.path)
        response = _problem(500, "The service failed; this is not your fault. Tell its operator.")
    if request.get(_STARTED) and request.transport:
        request.transport.abort()  # too late for a status, and a clean end would pass for a whole body
    return response


def _problem(status: int, detail: str) -> web.Response:
    return web.json_response(
        {"title": HTTPStatus(status).phrase, "status": status, "detail": detail},
        status=status,
        content_type="application/problem+json",
        headers={"WWW-Authenticate": 'Basic realm="rai"'} if status == 401 else None,
    )


def _is_not_about_a_malformed_request(record: logging.LogRecord) -> bool:
    # aiohttp answers those with 400, then logs the offending line, which may hold a key or a link.
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
