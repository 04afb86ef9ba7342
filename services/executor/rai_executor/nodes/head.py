"""Node 0. It makes the network, runs `launch`, and sends on the output, the zip and the outcome of all nodes."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from rai_executor.context import ExecutorContext
from rai_executor.drivers import Image
from rai_executor.nodes.labels import Labeller
from rai_executor.nodes.node import STOPPED_FOR_A_PEER, Node
from rai_executor.nodes.ssh_setup import name_of
from rai_executor.output.results import Results
from rai_shared.loops import both, wait_for
from rai_shared.models.jobs import Outcome, State
from rai_shared.models.messages import Stage, StartOrder

_POLL_INTERVAL = 0.2
# A limit on one node is the cause of what then fails on the others.
_TELLING = State.ERROR, State.OUT_OF_MEMORY, State.OUT_OF_DISK, State.TIMED_OUT, State.CANCELLED, State.FAILED


class HeadNode(Node):
    def __init__(self, order: StartOrder, context: ExecutorContext) -> None:
        super().__init__(order, context)
        self._workers = range(1, self._work.nodes)
        self._labellers = [Labeller(name_of(node), self.attempt.transcript.add) for node in range(self._work.nodes)]
        self._copied = dict.fromkeys(self._workers, 0)  # chunks of each one's output
        self.show = self._labellers[0].add

    async def around_job(self, job: Coroutine[Any, Any, Outcome]) -> Outcome:
        own, _ = await both(super().around_job(job), self._copy_output())
        for labeller in self._labellers:
            labeller.flush()
        return _outcome_of_all([own, *(self._outcomes[node] for node in self._workers)])

    async def around_image(self, usual_image: Callable[[], Awaitable[Image]]) -> Image:
        image, attempt = await usual_image(), self.attempt
        if self._order.makes_its_image and self._order.spans_engines:
            attempt.transcript.note("Sending the image to the other nodes. This is not counted in the job's time.")
            await attempt.link.upload("parts/image", lambda: self._context.image_building.export(image.id))
        await self._context.multi_node.create_network(self._id, self._order.spans_engines)
        self._advance(Stage.NETWORKED, image_id=image.id)
        return image

    async def before_zip(self, results: Results) -> None:
        await self._changes.until(lambda: self._outcomes.keys() >= set(self._workers))
        for node in self._workers:
            if self._outcomes[node].build_size:
                await self.attempt.link.download(f"parts/{name_of(node)}", file := results.new_file())
                results.add_zip(name_of(node), file)

    def _hold_before(self) -> int:
        return len(self._work.steps) - len(self._work.launch)

    def _may_go_on(self) -> bool:
        return self._all_reached(Stage.BUILT)

    async def _copy_output(self) -> None:
        while pending := [node for node in self._workers if not self._has_all_output_of(node)]:
            if not sum([await self._copy_output_of(node) for node in pending]):
                await wait_for(self._changes.next, _POLL_INTERVAL)

    def _has_all_output_of(self, node: int) -> bool:
        return node in self._outcomes and self._copied[node] >= (self._outcomes[node].chunks or 0)

    async def _copy_output_of(self, node: int) -> int:
        for chunk in (chunks := await self.attempt.link.stored_output(self._copied[node], node)):
            self._labellers[node].add(chunk.kind, chunk.data)
        self._copied[node] += len(chunks)
        return len(chunks)


def _outcome_of_all(outcomes: list[Outcome]) -> Outcome:
    own = outcomes[0].but(peak_memory=max(each.peak_memory or 0 for each in outcomes) or None)
    own = own.but(run_seconds=max(each.run_seconds or 0 for each in outcomes), step_seconds=())
    causes = [
        (_TELLING.index(each.state), node)
        for node, each in enumerate(outcomes)
        if each.state in _TELLING and each.reason != STOPPED_FOR_A_PEER.reason
    ]
    if not causes:
        return own
    cause = outcomes[node := min(causes)[1]]
    where = "" if cause.state in (State.TIMED_OUT, State.CANCELLED) else f"on {name_of(node)}, "
    return own.but(state=cause.state, reason=where + cause.reason, exit_code=cause.exit_code, evicted=cause.evicted)
