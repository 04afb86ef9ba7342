"""How a job's setup is run for it where no machine can do both. No I/O.

One attempt, on a Docker executor, only gets the image ready and hands it over. The next one takes it from there.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from rai_shared.models.features import Feature
from rai_shared.models.fleet import Machine, would_fit
from rai_shared.models.jobs import Handover, Needs

_OF_THE_BASE = Feature.SETUP, Feature.PUBLISHED_IMAGE


def handover_for(needs: Needs, machines: Sequence[Machine]) -> Handover | None:
    """None also if none is needed."""
    if Feature.SETUP not in needs.features or would_fit(needs, machines):
        return None
    for handover in _handovers(needs, machines):
        if would_fit(needs_to_give(handover), machines) and would_fit(needs_to_take(handover), machines):
            return handover
    return None


def needs_to_give(handover: Handover) -> Needs:
    features = [each for each in handover.needs.features if each in (*_OF_THE_BASE, Feature.GRADESCOPE)]
    features += [Feature.SETUP_BY_REGISTRY] * (handover.by == "registry")
    return Needs(architecture=handover.architecture, host=handover.needs.host, features=tuple(features))


def needs_to_take(handover: Handover) -> Needs:
    features = [each for each in handover.needs.features if each not in _OF_THE_BASE]
    features.append(Feature.SETUP_BY_REGISTRY if handover.by == "registry" else Feature.SETUP_BY_ARCHIVER)
    return handover.needs.but(architecture=handover.architecture, host=None, features=tuple(features))


def _handovers(needs: Needs, machines: Sequence[Machine]) -> Iterator[Handover]:
    ways: tuple[Literal["archiver", "registry"], ...] = "archiver", "registry"
    for architecture in sorted({each.architecture for each in machines if Feature.SETUP in each.features}):
        if needs.architecture in (None, architecture):
            yield from (Handover(needs=needs, architecture=architecture, by=way) for way in ways)
