"""Makes a job's image, from a Dockerfile or by a script, and moves it."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable
from functools import partial
from pathlib import Path

from rai_executor import verdict
from rai_executor.drivers import BuildResult, Image, Notify, RegistryAuth, SandboxConfig, Script, ScriptFailed
from rai_executor.drivers.docker.api import FINGERPRINT_LABEL, EngineRefused, LocalImage
from rai_executor.drivers.docker.host import Host
from rai_executor.drivers.docker.images.build_context import BuildContext
from rai_executor.drivers.docker.images.catalog import Images
from rai_executor.drivers.docker.images.derivation import write_context
from rai_executor.drivers.docker.images.dockerfile import Dockerfile
from rai_executor.drivers.docker.images.limited_build import LimitedBuild, status_in
from rai_executor.large_files import large_file
from rai_executor.output.transcript import Transcript
from rai_executor.sources.tree import Tree
from rai_executor.verdict import JobOver
from rai_shared.errors import Unavailable
from rai_shared.models.images import matches
from rai_shared.models.jobs import ImageBuild, State, Work
from rai_shared.models.output import Kind
from rai_shared.units import size_text


class Builder:
    def __init__(self, host: Host, images: Images) -> None:
        self._host, self._engine, self._images = host, host.engine, images

    async def build(
        self, work: Work, build: ImageBuild, tree: Tree, auth: RegistryAuth | None, log: Transcript, result: BuildResult
    ) -> Image:
        return await _Build(work, build, auth, log, self._host, self._images).run(tree, result)

    async def derive(
        self,
        namespace: str,
        name: str,
        config: SandboxConfig,
        tree: Tree,
        script: Script,
        show: Callable[[bytes], None],
    ) -> Image:
        assert isinstance(config.image, LocalImage)
        _check_triggers(config.image_name, config.image)
        limited = LimitedBuild(
            self._host, self._images, memory=config.memory, disk=config.disk, cores=config.cores, network=config.network
        )
        with large_file(self._host.directory.folder) as context:
            await asyncio.to_thread(write_context, context, config, self._host.machine.architecture, tree, script)
            try:
                # The engine's cache is common to all users, and would outlast the image's expiry.
                image_id = await limited.run(context, {"nocache": True}, show, shows_steps=False)
            except EngineRefused as refusal:
                if status := status_in(refusal):
                    raise ScriptFailed(status, limited.memory) from None
                raise _failure(refusal, config.image_name) from None
        return await self._images.keep_as_own(image_id, namespace, name)

    async def own(self, namespace: str, name: str) -> Image | None:
        return await self._images.own(namespace, name)

    async def imported(self, namespace: str, name: str, exported: Callable[[], AsyncIterable[bytes]]) -> Image:
        if image := await self._images.own(namespace, name):
            return image
        return await self._images.keep_as_own(await self._engine.load_image(exported()), namespace, name)

    async def push(self, image: Image, name: str, auth: RegistryAuth | None, notify: Notify) -> None:
        await self._images.push(image, name, auth, notify)

    async def find(self, image_id: str) -> Image | None:
        return await self._engine.image(image_id)

    def export(self, image_id: str) -> AsyncIterator[bytes]:
        return self._engine.export_image(image_id)

    async def load(self, image_id: str, exported: AsyncIterable[bytes]) -> Image:
        self._images.collect_later(image_id)  # the engine may finish a load that we have given up
        self._images.collect_later(id_here := await self._engine.load_image(exported))
        if not (image := await self._engine.image(id_here)):
            raise Unavailable("the image that node 0 has built could not be loaded")
        return image


class _Build:
    def __init__(
        self, work: Work, build: ImageBuild, auth: RegistryAuth | None, log: Transcript, host: Host, images: Images
    ) -> None:
        self._work, self._build, self._auth, self._transcript = work, build, auth, log
        self._host, self._images, limits = host, images, work.limits
        self._limited = LimitedBuild(
            host, images, memory=limits.memory, disk=limits.disk, cores=limits.cores, network=build.network
        )

    async def run(self, tree: Tree, result: BuildResult) -> Image:
        async with self._host.spare_folder() as folder:
            (source := folder / "src").mkdir()
            await asyncio.to_thread(tree.lay_out, source)
            context = await asyncio.to_thread(BuildContext, source, tree.entries)
            dockerfile = await self._pinned_dockerfile(context)
            began = time.monotonic()
            try:
                async with asyncio.timeout(self._work.limits.time):
                    result.image = image = await self._build_unless_unchanged(context, dockerfile, folder)
                    if self._build.push_as:
                        self._transcript.note(f"Pushing {self._build.push_as}.")
                        await self._images.push(image, self._build.push_as, self._auth, self._transcript.note)
            except TimeoutError:
                raise JobOver(verdict.timed_out(self._work).reason, state=State.TIMED_OUT) from None
            finally:
                result.seconds = time.monotonic() - began
        return image

    async def _pinned_dockerfile(self, context: BuildContext) -> bytes:
        name = self._build.dockerfile
        if (content := context.read(name)) is None:
            raise JobOver(f"the project has no file {name}; name the Dockerfile under `dockerfile:`")
        architecture = self._host.machine.architecture
        dockerfile = await asyncio.to_thread(Dockerfile, name, content, dict(self._build.args), architecture)
        if self._work.steps and (hidden := dockerfile.hidden_by_mounts()):
            line, folder = hidden
            self._transcript.note(
                f"{name}, line {line} puts files in {folder}, where the job's own {folder} covers them."
            )
        return dockerfile.pinned({base: (await self._base(base)).id for base in dockerfile.images})

    async def _base(self, name: str) -> LocalImage:
        """As a job would get it, so that a Dockerfile reaches no image that its owner could not run."""
        allowed = self._build.allowed_bases
        image = await self._images.own(self._work.namespace, name) if name != self._work.image else None
        if not image and allowed and not any(matches(name, pattern) for pattern in allowed):
            raise JobOver(f"the image {name} is not allowed here; use one of: {', '.join(allowed)}")
        image = image or await self._images.get(name, self._transcript.note, self._auth)
        _check_triggers(name, image)
        return image

    async def _build_unless_unchanged(self, context: BuildContext, dockerfile: bytes, folder: Path) -> LocalImage:
        work, fingerprint = self._work, await asyncio.to_thread(context.fingerprint, dockerfile, self._build.args)
        earlier = await self._images.own(work.namespace, work.image)
        if earlier and earlier.fingerprint == fingerprint and not self._build.no_cache:
            self._transcript.note(f"The image {work.image} is up to date, so it is not built again.")
            return earlier
        self._transcript.note(f"Building the image {work.image}.")
        with large_file(folder) as tar:
            await asyncio.to_thread(context.write_tar, tar, dockerfile)
            options = {
                "buildargs": json.dumps(dict(self._build.args)),
                "labels": json.dumps({FINGERPRINT_LABEL: fingerprint}),
                "nocache": self._build.no_cache,
            }
            try:
                show = partial(self._transcript.add, Kind.STDERR)
                image_id = await self._limited.run(tar, options, show, shows_steps=True)
            except EngineRefused as refusal:
                raise self._failure(refusal) from None
        if earlier:  # the last version is its cache for a while
            self._images.collect_later(earlier.id)
        return await self._images.keep_as_own(image_id, work.namespace, work.image)

    def _failure(self, refusal: EngineRefused) -> Exception:
        status = status_in(refusal)
        if status == 137:
            reason = f"the build was killed, most likely at its memory limit of {size_text(self._limited.memory)}"
            return JobOver(reason, status, State.OUT_OF_MEMORY)
        if status == 153:  # SIGXFSZ
            return JobOver(verdict.out_of_disk(self._work.limits.disk).reason, status, State.OUT_OF_DISK)
        return _failure(refusal, self._build.dockerfile)


def _failure(refusal: EngineRefused, origin: str) -> Exception:
    if "no space left" in (said := refusal.message):
        return refusal
    said = said if len(said) < 400 else f"{said[:200]} ... {said[-150:]}"
    return JobOver(f"the image was not built from {origin}: {said}", status_in(refusal))


def _check_triggers(name: str, base: LocalImage) -> None:
    if any("from" in re.sub(r"""["'\\`]""", "", trigger).lower() for trigger in base.on_build):
        raise JobOver(f"the image {name} has an ONBUILD that may copy from another image, which is not run here")
