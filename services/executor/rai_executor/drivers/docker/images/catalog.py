"""Which image a name means for a job, and getting it from or to a registry.

The engine's names are common to all users, so two kinds of image need care. What a user has built has a name that
no spec can spell. And a name that a private pull or a push has touched is *guarded*: the engine's copy serves only
those who can pull it now. The guard is a tag on the engine, so it holds for every executor there and through a crash.
"""

import asyncio
import contextlib
import hashlib
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from rai_executor.drivers import Image, Notify, RegistryAuth
from rai_executor.drivers.docker.api import Engine, EngineRefused, Json, LocalImage
from rai_executor.drivers.docker.images.stock import build_from_packages
from rai_executor.verdict import JobOver
from rai_shared.errors import Unavailable
from rai_shared.models.fleet import SharedImage
from rai_shared.models.images import STOCK_IMAGE, STOCK_UPSTREAM, own_name, registry_of, repository_of
from rai_shared.models.output import Kind
from rai_shared.units import size_text

log = structlog.get_logger()


@dataclass
class _Waiters:
    """Those who want one name. Each in turn may fetch it, and all see the progress."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    listeners: list[Notify] = field(default_factory=list)

    def notify(self, text: str, kind: Kind) -> None:
        for notify in self.listeners:
            notify(text, kind)


class Images:
    def __init__(self, engine: Engine, folder: Path, keep_for: float) -> None:
        self._engine, self._keep_for = engine, keep_for
        self._folder = folder  # a file for each image that came here for a job; its time is the image's last use
        self._folder.mkdir(parents=True, exist_ok=True)
        self._waiters: dict[str, _Waiters] = {}
        self.names: set[str] = set()

    async def get(self, name: str, notify: Notify, auth: RegistryAuth | None = None) -> LocalImage:
        async with self._turn(name, notify) as notify_all:
            image = await self._engine.image(name)
            if not image or await self._is_guarded(name):
                if not image:
                    notify_all(f"Fetching the image {name}. This is not counted in the job's time.", Kind.NOTE)
                await self._fetch(name, auth, notify_all)
                if not (image := await self._engine.image(name)):
                    raise Unavailable(f"the pull of {name} broke off")
        self._note_use(name)
        return image

    async def own(self, namespace: str, name: str) -> LocalImage | None:
        if image := await self._engine.image(own_name(namespace, name)):
            self._note_use(own_name(namespace, name))
        return image

    async def keep_as_own(self, image_id: str, namespace: str, name: str) -> LocalImage:
        await self._engine.tag(image_id, own_name(namespace, name))
        self.collect_later(own_name(namespace, name))
        if not (image := await self.own(namespace, name)):
            raise Unavailable("the image was gone as soon as it was made")
        return image

    async def push(self, image: Image, name: str, auth: RegistryAuth | None, notify: Notify) -> None:
        """The engine pushes only by name, so the image must carry that name for the while."""
        async with self._turn(name, notify):
            if await self._engine.image(name) and not self._record_of(name).exists():
                raise JobOver(f"{name} is a shared image here, so nothing is pushed under that name; choose another")
            await self._guard(name)
            self.collect_later(name)
            await self._engine.tag(image.id, name)
            try:
                last = await _shown(self._engine.push(name, auth), name, notify)
            except EngineRefused as refusal:
                raise JobOver(f"{name} was not pushed: {_explained(refusal, name, auth)}") from None
            finally:
                await self._engine.remove_image(name)
        if "digest: sha256:" not in last:
            raise JobOver(f"{name} was not pushed: the connection broke; try again")
        notify(f"Pushed {name} ({last.partition(': ')[2]}).", Kind.NOTE)

    async def share(self, image: SharedImage, exported: Callable[[], AsyncIterable[bytes]]) -> None:
        """Makes it the operator's, which every job may use and which is never collected."""
        async with self._turn(image.name, lambda text, kind: None) as notify:
            if image.image_id:
                here = await self._engine.image(image.image_id)
                await self._engine.tag(here.id if here else await self._engine.load_image(exported()), image.name)
            elif image.name == STOCK_IMAGE:
                await self._provide_stock(notify)
            elif "Status: " not in await _shown(self._engine.pull(image.name, None), image.name, notify):
                raise Unavailable("the pull broke off")
            await self._engine.remove_image(_guard_of(image.name))
            self._record_of(image.name).unlink(missing_ok=True)
        self.names.add(image.name)

    def collect_later(self, name: str) -> None:
        self._record_of(name).write_text(name)

    async def collect(self) -> None:
        """The operator's own images are never touched."""
        for record in list(self._folder.iterdir()):
            with contextlib.suppress(FileNotFoundError, EngineRefused):  # a neighbour was first, or it is in use
                if time.time() - record.stat().st_mtime > self._keep_for:
                    name = record.read_text()
                    # By its id, the engine would also remove an image that has a name, which may be in use.
                    if not (name.startswith("sha256:") and (image := await self._engine.image(name)) and image.names):
                        await self._engine.remove_image(name)
                        log.info("unused image removed", image=name)
                    record.unlink()
        self.names = set((await self._engine.image_names())[:200])

    @contextlib.asynccontextmanager
    async def _turn(self, name: str, notify: Notify) -> AsyncIterator[Notify]:
        waiters = self._waiters.setdefault(name, _Waiters())
        waiters.listeners.append(notify)
        try:
            async with waiters.turn:
                yield waiters.notify
        finally:
            waiters.listeners.remove(notify)
            if not waiters.listeners:
                del self._waiters[name]

    async def _fetch(self, name: str, auth: RegistryAuth | None, notify: Notify) -> None:
        if name == STOCK_IMAGE:
            await self._provide_stock(notify)
            return
        try:
            await self._pull(name, auth, notify)
        except EngineRefused as refusal:
            if "no space left" in refusal.message:
                raise
            raise JobOver(f"the image {name} could not be pulled: {_explained(refusal, name, auth)}") from None
        self.collect_later(name)

    async def _pull(self, name: str, auth: RegistryAuth | None, notify: Notify) -> None:
        try:
            if "@" in name:  # the engine would answer from its cache, without asking the registry
                await self._engine.look_up(name, None)
            last = await _shown(self._engine.pull(name, None), name, notify)
            is_public = True
        except EngineRefused:
            if not auth:
                raise
            await self._engine.look_up(name, auth)  # so that nobody can put a guard on a name that is not theirs
            await self._guard(name)
            last, is_public = await _shown(self._engine.pull(name, auth), name, notify), False
        if "Status: " not in last:  # what the engine has under this name may be another user's
            raise Unavailable(f"the pull of {name} broke off")
        if is_public and "@" not in name:
            await self._engine.remove_image(_guard_of(name))

    async def _provide_stock(self, notify: Notify) -> None:
        earlier = await self._engine.image(STOCK_IMAGE)
        try:
            await self._pull(STOCK_UPSTREAM, None, notify)
            await self._engine.tag(STOCK_UPSTREAM, STOCK_IMAGE)
        except EngineRefused:
            notify("No registry is in reach, so it is built from this machine's packages, once.", Kind.NOTE)
            await build_from_packages(self._engine, self._folder.parent, lambda line: notify(line, Kind.PROGRESS))
        await self._engine.remove_image(_guard_of(STOCK_IMAGE))
        if earlier:
            self.collect_later(earlier.id)

    async def _guard(self, name: str) -> None:
        for spelling in (name, f"{repository_of(name)}@"):  # the engine also finds it by its digest
            await self._engine.tag(await self._engine.empty_image(), _guard_of(spelling))

    async def _is_guarded(self, name: str) -> bool:
        return await self._engine.image(_guard_of(name)) is not None

    def _note_use(self, name: str) -> None:
        self.names.add(name)
        if self._record_of(name).exists():
            self._record_of(name).touch()

    def _record_of(self, name: str) -> Path:
        return self._folder / _digest(name)


def _guard_of(name: str) -> str:
    return f"localhost/rai-guard:{_digest(f'{repository_of(name)}@' if '@' in name else name)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _explained(refusal: EngineRefused, name: str, auth: RegistryAuth | None) -> str:
    said, registry = refusal.message[:400], registry_of(name)
    if any(word in said.lower() for word in ("unauthorized", "denied", "no basic auth", "authentication")):
        if auth:
            return f"{registry} refused the login of {auth.username} ({said}); check the name and the password"
        return f"{registry} wants credentials, and you gave none ({said}); check the name, or add them to your profile"
    if any(word in said for word in ("dial tcp", "connection re", "EOF", "timeout", "broken pipe")):
        return f"the connection to {registry} failed ({said}); check the name, or try again later"
    return f"{said}; check its name"


async def _shown(updates: AsyncGenerator[Json, None], name: str, notify: Notify) -> str:
    """Reports a pull or a push once a second, and returns its last word."""
    moved: dict[str, int] = {}
    sizes: dict[str, int] = {}
    status, reported_at = "", 0.0
    async with contextlib.aclosing(updates):
        async for update in updates:
            layer, detail, status = (
                update.get("id", ""),
                update.get("progressDetail") or {},
                update.get("status", status),
            )
            if status in ("Downloading", "Pushing"):
                moved[layer], sizes[layer] = detail.get("current", 0), detail.get("total", 0)
            elif layer in sizes:
                moved[layer] = sizes[layer]
            if time.monotonic() - reported_at > 1:
                reported_at = time.monotonic()
                amount = f", {size_text(sum(moved.values()))} of {size_text(sum(sizes.values()))}" if sizes else ""
                notify(f"{name}: {status}{amount}", Kind.PROGRESS)
    return status
