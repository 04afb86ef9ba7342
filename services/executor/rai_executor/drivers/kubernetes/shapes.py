"""The kinds of node behind the pool: as the operator lists them, or else as the cluster does, if we may ask."""

from collections.abc import Sequence

from rai_executor.drivers.kubernetes.api import Api, Json, quantity
from rai_executor.drivers.kubernetes.informer import Informer
from rai_executor.drivers.kubernetes.pods import placement
from rai_shared.models.fleet import OnDemand, Shape
from rai_shared.models.hardware import generation_named, generation_with
from rai_shared.units import MIB

_SHARE_FOR_A_JOB = 0.9  # of a node's memory; its own pods and our helper need the rest


class Shapes:
    """A kind stays known after its last node has gone, since an autoscaler may bring it back."""

    def __init__(self, api: Api, listed: Sequence[OnDemand]) -> None:
        self._api = api
        self._known = {Shape(architecture=o.architecture, gpus=o.gpus, gpu_generation=o.generation) for o in listed}
        self.informer = None if listed else Informer(api, "/api/v1/nodes", "kubernetes.io/os=linux", self._on_change)

    async def load(self) -> None:
        if self.informer and all([await self._api.may(verb, "nodes") for verb in ("list", "watch")]):
            await self.informer.load()
        else:
            self.informer = None

    @property
    def known(self) -> tuple[Shape, ...]:
        return tuple(self._known)

    def cap(self, memory: int) -> int:
        """A default limit that is larger than every node would keep the pod pending for ever."""
        return min(memory, max((shape.memory or memory for shape in self._known), default=memory))

    def _on_change(self, name: str, node: Json | None) -> None:
        if node and "allocatable" in node["status"]:
            self._known.add(shape_of(node))


def shape_of(node: Json) -> Shape:
    labels, room = node["metadata"]["labels"], node["status"]["allocatable"]
    gpu_memory = labels.get(placement.GPU_MEMORY, "")
    return Shape(
        architecture=labels.get(placement.ARCHITECTURE, ""),
        cores=int(quantity(room["cpu"])),
        memory=int(quantity(room["memory"]) * _SHARE_FOR_A_JOB) // (64 * MIB) * 64 * MIB,  # like nodes differ a little
        gpus=int(quantity(room.get(placement.GPU, "0"))),
        gpu_generation=_generation(labels),
        gpu_memory=int(gpu_memory) * MIB if gpu_memory.isdecimal() else 0,
    )


def _generation(labels: dict[str, str]) -> str | None:
    try:
        if placement.GPU_MAJOR in labels:
            return generation_with(float(f"{labels[placement.GPU_MAJOR]}.{labels.get(placement.GPU_MINOR, 0)}"))
        return generation_named(labels.get(placement.GPU_FAMILY, "").replace("-", " "))
    except ValueError:
        return None
