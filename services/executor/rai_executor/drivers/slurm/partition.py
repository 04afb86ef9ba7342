"""The nodes that our jobs may get, and the options of `sbatch` by which a job asks for one that suits it. No I/O."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from rai_executor.drivers import SandboxConfig
from rai_executor.drivers.slurm.gpu_types import kind_named
from rai_executor.verdict import JobOver
from rai_shared.errors import Misconfigured
from rai_shared.models.fleet import Shape, describe
from rai_shared.models.hardware import GpuKind, architecture_named, is_at_least
from rai_shared.models.jobs import Needs
from rai_shared.settings import Settings
from rai_shared.units import DAY, HOUR, MIB, MINUTE

Fields = Mapping[str, str]

# Slurm counts Apptainer and the batch script against a job, so each job asks for this much more.
_OWN_MEMORY = 64 * MIB
_OWN_TIME = 5 * MINUTE


class Offer(NamedTuple):
    """A node, or its GPUs of one type."""

    node: str
    gpu_type: str
    shape: Shape

    def suits(self, needs: Needs) -> bool:
        """Slurm cannot be asked for a generation, so a GPU that we know nothing of is not taken on trust."""
        kind_is_known_to_do = is_at_least(self.shape.gpu_generation, needs.gpu_generation)
        return self.shape.could_run(needs) and kind_is_known_to_do and self.shape.gpu_memory >= needs.least_gpu_memory


class Request(NamedTuple):
    options: list[str]
    memory: int  # for the job itself


@dataclass(frozen=True)
class Partition:
    """Or several. Where a site hides its nodes, there are no offers, and Slurm alone judges each job."""

    name: str
    offers: Sequence[Offer]
    foreign_nodes: frozenset[str]  # of another architecture than the login node, which converts the images
    time_limit: float | None
    operators_options: Sequence[str]

    @classmethod
    def of(cls, settings: Settings, machine: str, partitions: Sequence[Fields], nodes: Sequence[Fields]) -> Self:
        """`machine` is as `uname -m` says."""
        chosen = _chosen(settings.slurm_partition, partitions)
        names = [each["PartitionName"] for each in chosen]
        nodes = [node for node in nodes if set(node.get("Partitions", "").split(",")) & set(names)]
        foreign = frozenset(node["NodeName"] for node in nodes if node.get("Arch", machine) != machine)
        if nodes and len(foreign) == len(nodes):
            cause = f"The nodes of {','.join(names)} are {nodes[0]['Arch']}, and this machine is {machine}."
            raise Misconfigured(f"{cause} Run the executor on a login node of their kind.")
        most_memory = min(
            int(most) if (most := each.get("MaxMemPerNode", "")).isdecimal() else math.inf for each in chosen
        )
        native = (node for node in nodes if node["NodeName"] not in foreign)
        offers = [offer for node in native for offer in _offers_of(node, machine, most_memory, settings)]
        time_limit = min(filter(None, (_seconds(each.get("MaxTime", "")) for each in chosen)), default=None)
        return cls(",".join(names), offers, foreign, time_limit, settings.slurm_args)

    @cached_property  # each heartbeat asks, and there may be thousands of nodes
    def shapes(self) -> tuple[Shape, ...]:
        return tuple({offer.shape for offer in self.offers})

    @property
    def max_time(self) -> float | None:
        return self.time_limit and self.time_limit - min(_OWN_TIME, self.time_limit / 2)

    def request(self, config: SandboxConfig) -> Request:
        """Of the job it takes only numbers, so no user's text becomes an option."""
        needs = config.needs
        suitable = [offer for offer in self.offers if offer.suits(needs)]
        if self.offers and not suitable:
            advice = "ask for less, or have the operator name its GPUs in RAID_SLURM_GPU_TYPES"
            raise JobOver(f"no node of the Slurm pool is known to have {describe(needs)}; {advice}")
        # A default limit that is larger than every node would be refused.
        memory = min(config.memory, max((offer.shape.memory or config.memory for offer in suitable), default=math.inf))
        minutes = math.ceil(min(config.time + _OWN_TIME, self.time_limit or math.inf) / MINUTE)
        options = [f"--partition={self.name}", "--nodes=1", "--ntasks=1", f"--time={minutes}"]
        options += [f"--mem={math.ceil((memory + _OWN_MEMORY) / MIB)}M"]
        options += [f"--cpus-per-task={needs.cores}"] if needs.cores else []
        options += ["--exclusive"] if needs.exclusive else []
        return Request([*self.operators_options, *options, *self._choice_of_nodes(needs, suitable)], int(memory))

    def _choice_of_nodes(self, needs: Needs, suitable: Sequence[Offer]) -> list[str]:
        """`--gres` takes one type or any. For several, the nodes that have another are excluded."""
        options, excluded = [], set(self.foreign_nodes)
        if needs.gpus:
            types = sorted({offer.gpu_type for offer in suitable})
            unsuitable = {offer.node for offer in set(self.offers) - set(suitable) if offer.shape.gpus}
            if types and types[0] and (len(types) == 1 or unsuitable >= {offer.node for offer in suitable}):
                options.append(f"--gres=gpu:{types[0]}:{needs.gpus}")
            else:
                options.append(f"--gres=gpu:{needs.gpus}")
                excluded |= unsuitable
        if excluded:  # of two such options, only the last counts
            excluded |= set(re.findall(r"(?:^| )(?:--exclude[= ]|-x ?)(\S+)", " ".join(self.operators_options)))
            options.append(f"--exclude={','.join(sorted(excluded))}")
        return options


def _chosen(names: Sequence[str], partitions: Sequence[Fields]) -> list[Fields]:
    known = {each["PartitionName"]: each for each in partitions}
    names = names or [name for name, each in known.items() if each.get("Default") == "YES"]
    if missing := [name for name in names or ["that is the default"] if name not in known]:
        raise Misconfigured(
            f"Slurm has no partition {missing[0]}. Set RAID_SLURM_PARTITION to one of {', '.join(known)}."
        )
    return [known[name] for name in names]


def _offers_of(node: Fields, machine: str, most_memory: float, settings: Settings) -> list[Offer]:
    mebibytes = min(int(node["RealMemory"]) - int(node.get("MemSpecLimit", 0)), most_memory)
    shape = Shape(
        architecture=architecture_named(machine),
        cores=int(node.get("CPUEfctv") or node["CPUTot"]),
        memory=max(int(mebibytes) * MIB - _OWN_MEMORY, 0),
    )
    offers = []
    for gpu_type, count in re.findall(r"(?:^|,)gpu(?::([^:,(]+))?:(\d+)(?=$|[,(])", node.get("Gres", "")):
        kind = _kind_of(gpu_type, node.get("AvailableFeatures", ""), settings)
        with_gpus = shape.but(gpus=int(count), gpu_generation=kind.generation, gpu_memory=kind.memory)
        offers.append(Offer(node["NodeName"], gpu_type, with_gpus))
    return offers or [Offer(node["NodeName"], "", shape)]


def _kind_of(gpu_type: str, features: str, settings: Settings) -> GpuKind:
    """A node's features may name its GPUs, and its own memory too."""
    named = settings.slurm_gpu_types.get(gpu_type or "gpu") or kind_named(gpu_type)
    featured = (kind for feature in features.split(",") if (kind := kind_named(feature)).generation)
    return named if named.generation else next(featured, named)


def _seconds(text: str) -> float | None:
    """None for UNLIMITED."""
    if not (parts := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):(\d+)", text)):
        return None
    return sum(int(part or 0) * unit for part, unit in zip(parts.groups(), (DAY, HOUR, MINUTE, 1), strict=True))
