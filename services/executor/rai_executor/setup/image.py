"""How an attempt comes by its setup's image: from its engine, from the archiver, from a registry, or by running it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from rai_executor.archiver_link import ArchiverLink, Expired
from rai_executor.context import ExecutorContext
from rai_executor.drivers import Image
from rai_executor.large_files import large_file
from rai_executor.output.transcript import Transcript
from rai_executor.setup.named_files import named_files
from rai_executor.setup.recipe import Recipe
from rai_executor.sources.autograder import fetch_autograder
from rai_executor.sources.tree import Tree, fetch_tree
from rai_executor.verdict import JobOver
from rai_shared.models.autograders import AutograderRun
from rai_shared.models.jobs import Setup, State, Work
from rai_shared.models.messages import StartOrder
from rai_shared.scratch import blocks_of

_FILES_SHOWN = 8


class SetupImage:
    """It is known by its recipe's fingerprint. One job at a time looks for it, so a sweep's jobs share one run."""

    def __init__(
        self, order: StartOrder, setup: Setup, context: ExecutorContext, link: ArchiverLink, transcript: Transcript
    ) -> None:
        self._setup, self._context, self._link, self._transcript = setup, context, link, transcript
        self._handover = handover = order.handover
        self._goes_to_archiver = handover.by == "archiver" if handover else order.shares_setup
        # Nothing else of the job's may reach the commands, which have the network.
        work = order.work
        self._work = Work(
            image=work.image,
            namespace=work.namespace,
            limits=work.limits.but(time=setup.time or work.limits.time),
            steps=setup.steps,
            network=setup.network,
            autograder=work.autograder and AutograderRun(),
        )
        self.handed_over_as: str | None = None

    async def taken_over(self) -> Image | None:
        """What an earlier attempt has handed over, if one has."""
        if not (self._handover and (name := self._handover.image)):
            return None
        if self._handover.by == "registry":
            auth = self._context.setup_registry.login_for(name)
            return await self._context.driver.image(name, self._transcript.note, auth)
        async with self._context.turn_at(name):
            try:
                return await self._imported(name)
            except Expired:
                raise JobOver("the image of its setup has expired while it waited; run the job again") from None

    async def derived_from(self, base: Image) -> Image:
        with contextlib.ExitStack() as packs:
            recipe = Recipe(base, self._work, await self._files(packs))
            name = await asyncio.to_thread(recipe.fingerprint)
            if (turn := self._context.turn_at(name)).locked():
                self._transcript.note("Another job is getting the image of this setup ready.")
            async with turn:
                image = await self._kept(name) or await self._run(recipe, name)
                await self._pass_on(image, name)
        return image

    async def _files(self, packs: contextlib.ExitStack) -> Tree:
        if self._work.autograder:
            return await fetch_autograder(self._work, self._link, self._context.packs, packs)
        if not self._setup.sees_source:
            return Tree([], {})
        tree = await fetch_tree(self._work, self._link, self._context.packs, packs)
        tree.entries = await asyncio.to_thread(named_files, [step.text for step in self._setup.steps], tree)
        return tree

    async def _kept(self, name: str) -> Image | None:
        if image := await self._context.image_building.own(self._work.namespace, name):
            return image
        with contextlib.suppress(Expired):
            await self._link.renew_setup(name)
            return await self._imported(name)
        return None

    async def _imported(self, name: str) -> Image:
        async def exported() -> AsyncIterator[bytes]:
            self._transcript.note("Fetching the image of its setup. This is not counted in the job's time.")
            with large_file(self._context.directory.folder) as file:
                await self._link.download(f"setups/{name}", file)
                async for block in blocks_of(file):
                    yield block

        return await self._context.image_import.imported(self._work.namespace, name, exported)

    async def _run(self, recipe: Recipe, name: str) -> Image:
        network = "" if self._setup.network else " The operator has turned off the network for it."
        self._transcript.note(f"Running the setup, whose result is then kept. {self._what_it_sees(recipe)}{network}")
        try:
            return await recipe.run(name, self._context.image_building, self._transcript)
        except JobOver as over:
            outcome = over.outcome
            if outcome.state is State.FAILED and not self._work.autograder:
                remedy = " If it lacks one, name that in a command, as in `ls FILE`." * self._setup.sees_source
                self._transcript.note(self._what_it_sees(recipe) + remedy)
            raise JobOver(f"in its setup, {outcome.reason}", outcome.exit_code, outcome.state) from None

    def _what_it_sees(self, recipe: Recipe) -> str:
        if self._work.autograder:
            return "It sees the autograder's files, and none of a submission."
        if not self._setup.sees_source:
            return "An assignment's setup sees no file of a submission."
        paths = [entry.path[:200] for entry in recipe.files.entries if entry.kind != "folder"]
        rest = f" and {len(paths) - _FILES_SHOWN:,} more" * (len(paths) > _FILES_SHOWN)
        listed = ", ".join(map(repr, paths[:_FILES_SHOWN])) + rest
        return f"A setup sees only the files that it names: {listed or 'none'}."

    async def _pass_on(self, image: Image, name: str) -> None:
        builder, note = self._context.image_building, self._transcript.note
        if self._goes_to_archiver:
            try:
                await self._link.renew_setup(name)
            except Expired:
                note("Storing the image of its setup for other machines. This is not counted in the job's time.")
                await self._link.upload(f"setups/{name}", lambda: builder.export(image.id))
        elif self._handover:
            registry = self._context.setup_registry
            name = registry.name_for(self._work.namespace, image.id)
            await builder.push(image, name, registry.login_for(name), note)
        self.handed_over_as = name if self._handover else None
