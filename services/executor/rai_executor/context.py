"""What the attempts on one executor share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar
from weakref import WeakValueDictionary

import aiohttp

from rai_executor.drivers import Driver, ImageBuilding, ImageImport, MultiNode
from rai_executor.setup_registry import SetupRegistry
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
    setup_registry: SetupRegistry
    _turns: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    @property
    def features(self) -> tuple[Feature, ...]:
        abilities = {
            Feature.BUILD_IMAGE: self.driver.image_building,
            Feature.PUBLISHED_IMAGE: self.driver.takes_published_images,
            Feature.SETUP: self.driver.image_building,
            Feature.SETUP_BY_ARCHIVER: self.driver.image_import,
            Feature.SETUP_BY_REGISTRY: self.setup_registry.repository,
            Feature.NODES: self.driver.multi_node,
        }
        return tuple(feature for feature in Feature if abilities.get(feature, True))

    @property
    def image_building(self) -> ImageBuilding:
        return _required(self.driver.image_building, Feature.BUILD_IMAGE)

    @property
    def image_import(self) -> ImageImport:
        return _required(self.driver.image_import, Feature.SETUP_BY_ARCHIVER)

    @property
    def multi_node(self) -> MultiNode:
        return _required(self.driver.multi_node, Feature.NODES)

    def turn_at(self, image: str) -> asyncio.Lock:
        return self._turns.setdefault(image, asyncio.Lock())


def _required(ability: T | None, feature: Feature) -> T:
    """A job that the first release queued names no features, so it may have come here."""
    if not ability:
        raise Unavailable(f"its executor has no support for {feature}")
    return ability
