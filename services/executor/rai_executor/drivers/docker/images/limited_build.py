"""One run of the engine's builder, under a job's limits on memory, CPU and disk."""

import asyncio
import contextlib
import json
import re
import resource
from collections.abc import AsyncGenerator, Callable
from typing import IO

from rai_executor import verdict
from rai_executor.drivers.docker.api import EngineRefused, Json, has_containerd_store
from rai_executor.drivers.docker.host import Host
from rai_executor.drivers.docker.images.build_context import PINNED_DOCKERFILE
from rai_executor.drivers.docker.images.catalog import Images
from rai_executor.verdict import JobOver
from rai_shared.errors import Unavailable
from rai_shared.loops import alongside
from rai_shared.models.jobs import State
from rai_shared.scratch import blocks_of

_CPU_PERIOD = 100_000  # microseconds
_OPEN_FILES = 65_536  # Docker 29 would give 1,024


def status_in(refusal: EngineRefused) -> int | None:
    """Of the instruction that has failed, if one has."""
    return refusal.status if "returned a non-zero code" in refusal.message else None


class LimitedBuild:
    def __init__(self, host: Host, images: Images, *, memory: int, disk: int, cores: int, network: bool) -> None:
        self._host, self._engine, self._images = host, host.engine, images
        self.memory, self._disk, self._cores, self._network = min(memory, host.machine.memory), disk, cores, network
        self._container: str | None = None  # in which an instruction runs now
        self._stage_tips: list[str] = []  # each stage's latest layer
        self._stage_bases: list[str] = []

    async def run(self, context: IO[bytes], options: Json, show: Callable[[bytes], None], *, shows_steps: bool) -> str:
        """Returns the image's id. Without `shows_steps`, only what the instructions print is shown."""
        try:
            async with alongside(self._watch_disk()):
                updates = self._engine.build(blocks_of(context), self._options() | options)
                image_id = await self._follow(updates, show, shows_steps)
            await self._check_disk()
            return image_id
        finally:
            # The layers of earlier stages and of a failed build are its cache for a while.
            for layer in {*self._stage_tips} - {*self._stage_bases}:
                self._images.collect_later(layer)

    def _options(self) -> Json:
        host = self._host
        # An engine that is rootless, or in a container, fails above its own hard limit. Ours is the best guess at that.
        ulimits = {"fsize": self._disk, "nofile": min(_OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])}
        return {
            "dockerfile": PINNED_DOCKERFILE,
            "networkmode": host.settings.job_network if self._network else "none",
            "memory": self.memory,
            "memswap": self.memory,
            "cpuperiod": _CPU_PERIOD,
            "cpuquota": _CPU_PERIOD * min(self._cores or host.cores, host.cores),
            "ulimits": json.dumps([{"Name": name, "Soft": limit, "Hard": limit} for name, limit in ulimits.items()]),
        }

    async def _follow(
        self, updates: AsyncGenerator[Json, None], show: Callable[[bytes], None], shows_steps: bool
    ) -> str:
        image_id, starts_stage = None, False
        async with contextlib.aclosing(updates):
            async for update in updates:
                image_id = update.get("aux", {}).get("ID", image_id)
                text = update.get("stream", "")
                if running := re.fullmatch(r" ---> Running in ([0-9a-f]{12})\n", text):
                    # The instruction's own output could name any container, but comes only after the engine's line.
                    self._container = self._container or running[1]
                elif (layer := re.fullmatch(r" ---> ([0-9a-f]{12})?\n", text)) and not await self._is_running():
                    self._note_layer(f"sha256:{layer[1]}" if layer[1] else "", starts_stage)
                    starts_stage = False
                else:
                    starts_stage |= bool(re.match(r"Step [0-9]+/[0-9]+ : FROM ", text)) and not self._container
                    is_wanted = self._container or shows_steps
                    if is_wanted and not re.match(r" ?(---> )?Remov(ing|ed) intermediate container ", text):
                        show(re.sub(r"\x1b\[(91|0)m", "", text).encode())
        if not image_id:
            raise Unavailable("the connection to Docker broke during the build")
        return str(image_id)

    async def _is_running(self) -> bool:
        if self._container and not await self._engine.has_container(self._container):
            self._container = None
        return self._container is not None

    def _note_layer(self, layer: str, starts_stage: bool) -> None:
        if starts_stage or not self._stage_tips:
            self._stage_bases.append(layer)
            self._stage_tips.append(layer)
        self._stage_tips[-1] = layer

    async def _watch_disk(self) -> None:
        while True:
            await asyncio.sleep(1)
            with contextlib.suppress(Unavailable):  # the engine trips over files that come and go
                await self._check_disk()

    async def _check_disk(self) -> None:
        used = await self._engine.layer_size(self._container) if self._container else 0
        for base, tip in list(zip(self._stage_bases, self._stage_tips, strict=True)):
            used += await self._size_of(tip) - await self._size_of(base)
        if used >= self._disk:
            raise JobOver(verdict.out_of_disk(self._disk).reason, state=State.OUT_OF_DISK)

    async def _size_of(self, layer: str) -> int:
        if layer and has_containerd_store(self._host.info):
            return await self._engine.size_by_history(layer)
        image = await self._engine.image(layer) if layer else None
        return image.size if image else 0
