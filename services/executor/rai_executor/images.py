"""Gets the images that jobs name, one fetch for all who wait, and removes those that have fallen out of use."""

import asyncio
import contextlib
import contextvars
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from rai_executor.engine import Engine, EngineRefused, Image
from rai_executor.stock_image import UPSTREAM, build_from_packages
from rai_shared.errors import Unavailable
from rai_shared.images import STOCK_IMAGE
from rai_shared.output import Kind
from rai_shared.units import size_text

log = structlog.get_logger()

Report = Callable[[str, Kind], None]


class NoSuchImage(Exception):
    """The registry does not give us this image. Trying again on another machine would not help."""


@dataclass
class _Fetch:
    task: asyncio.Task[None] = field(init=False)
    waiters: list[Report] = field(default_factory=list)

    def report(self, text: str, kind: Kind) -> None:
        for report in self.waiters:
            report(text, kind)


class Images:
    def __init__(self, engine: Engine, folder: Path, keep_for: float) -> None:
        self._engine, self._keep_for = engine, keep_for
        self._folder = folder  # a file for each image that we pulled; its time is the image's last use
        self._folder.mkdir(parents=True, exist_ok=True)
        self._fetches: dict[str, _Fetch] = {}
        self.names: set[str] = set()

    async def get(self, name: str, report: Report) -> Image:
        if not (image := await self._engine.image(name)):
            await self._wait_for_fetch(name, report)
            if not (image := await self._engine.image(name)):
                raise Unavailable(f"the pull of {name} broke off")
        if self._record_of(name).exists():
            self._record_of(name).touch()
        self.names.add(name)
        return image

    async def collect(self) -> None:
        """The operator's own images are never touched."""
        for record in list(self._folder.iterdir()):
            with contextlib.suppress(FileNotFoundError, EngineRefused):  # a neighbour was first, or it is in use
                if time.time() - record.stat().st_mtime > self._keep_for:
                    await self._engine.remove_image(name := record.read_text())
                    record.unlink()
                    log.info("unused image removed", image=name)
        self.names = set((await self._engine.image_names())[:200])

    async def _wait_for_fetch(self, name: str, report: Report) -> None:
        report(f"Fetching the image {name}. This is not counted in the job's time.", Kind.NOTE)
        if not (fetch := self._fetches.get(name)):
            fetch = self._fetches[name] = _Fetch()
            work = self._provide_stock(fetch.report) if name == STOCK_IMAGE else self._pull_for_jobs(name, fetch.report)
            fetch.task = asyncio.create_task(work, name=f"fetch {name}", context=contextvars.Context())
        fetch.waiters.append(report)
        try:
            await asyncio.shield(fetch.task)
        finally:
            fetch.waiters.remove(report)
            if not fetch.waiters:
                del self._fetches[name]
                if fetch.task.cancel():
                    await asyncio.wait([fetch.task])

    async def _provide_stock(self, report: Report) -> None:
        try:
            await self._pull(UPSTREAM, report)
            await self._engine.tag(UPSTREAM, STOCK_IMAGE)
        except NoSuchImage:
            report("No registry is in reach, so it is built from this machine's packages, once.", Kind.NOTE)
            await build_from_packages(self._engine, self._folder.parent, lambda line: report(line, Kind.PROGRESS))

    async def _pull_for_jobs(self, name: str, report: Report) -> None:
        await self._pull(name, report)
        self._record_of(name).write_text(name)

    async def _pull(self, name: str, report: Report) -> None:
        received: dict[str, int] = {}
        sizes: dict[str, int] = {}
        reported_at = 0.0
        try:
            async for update in self._engine.pull(name):
                layer, detail = update.get("id", ""), update.get("progressDetail") or {}
                if update.get("status") == "Downloading":
                    received[layer], sizes[layer] = detail.get("current", 0), detail.get("total", 0)
                elif update.get("status") == "Download complete":
                    received[layer] = sizes.get(layer, 0)
                if time.monotonic() - reported_at > 1:
                    reported_at = time.monotonic()
                    amount = (
                        f", {size_text(sum(received.values()))} of {size_text(sum(sizes.values()))}" if sizes else ""
                    )
                    report(f"{name}: {update.get('status', 'Pulling')}{amount}", Kind.PROGRESS)
        except EngineRefused as refusal:
            if "no space left" in refusal.message:
                raise
            raise NoSuchImage(
                f"the image {name} could not be pulled ({refusal.message[:500]}); check its name"
            ) from None

    def _record_of(self, name: str) -> Path:
        return self._folder / hashlib.sha256(name.encode()).hexdigest()
