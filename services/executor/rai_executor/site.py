"""What the attempts on one executor share."""

from dataclasses import dataclass

from rai_executor.images import Images
from rai_executor.pack_cache import PackCache
from rai_executor.pool import Pool
from rai_executor.sandbox import Sandboxes


@dataclass(frozen=True)
class Site:
    sandboxes: Sandboxes
    pool: Pool
    images: Images
    packs: PackCache
