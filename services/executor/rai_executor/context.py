"""What the attempts on one executor share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import aiohttp

from rai_executor.drivers import Driver, ImageBuilding, MultiNode
from rai_executor.sources.pack_cache import PackCache
from rai_executor.volumes.cache import VolumeCache
from rai_executor.work_directory import WorkDirectory
from rai_shared.crypto.sealing import ExecutorKey
from rai_shared.errors import Unavailable
from rai_shared.models.features import Feature

T = TypeVar("T")


@dataclass(frozen=True)
class ExecutorContext:
    driver: Driver
    directory: WorkDirectory
    packs: PackCache
    volumes: VolumeCache
    max_volume_files: int
    session: aiohttp.ClientSession
    key: ExecutorKey
    on_change: Callable[[], None]  # sends a heartbeat now

    @property
    def features(self) -> tuple[Feature, ...]:
        abilities = {
            Feature.BUILD_IMAGE: self.driver.image_building,
            Feature.PUBLISHED_IMAGE: self.driver.takes_published_images,
            Feature.NODES: self.driver.multi_node,
        }
        return tuple(feature for feature in Feature if abilities.get(feature, True))

    @property
    def image_building(self) -> ImageBuilding:
        return _required(self.driver.image_building, Feature.BUILD_IMAGE)

    @property
    def multi_node(self) -> MultiNode:
        return _required(self.driver.multi_node, Feature.NODES)


def _required(ability: T | None, feature: Feature) -> T:
    """A job that the first release queued names no features, so it may have come here."""
    if not ability:
        raise Unavailable(f"its executor has no support for {feature}")
    return ability
