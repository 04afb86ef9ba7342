"""Under what name a node pulls a job's image, so that its cache gives nobody another's private one.

A registry is asked for each job, with that job's login. Docker Hub counts such questions against a small allowance,
so its public images are taken from the cache, and its private ones are pulled under its other host name.
"""

import base64
import json
from dataclasses import dataclass

from rai_executor.drivers import Image, RegistryAuth
from rai_executor.drivers.kubernetes.api import Json
from rai_executor.drivers.registry import HUB, HUB_REGISTRY
from rai_shared.models.images import registry_of, repository_of, upstream_of, version_of

_LOADED_BY_HAND = "localhost"  # with no port, it names no registry


@dataclass(frozen=True)
class Reference(Image):
    """Its `id` is a name. What the image holds is not known before its node has pulled it."""

    auth: RegistryAuth | None
    is_checked_each_time: bool


def reference_to(name: str, auth: RegistryAuth | None, always_pull: bool) -> Reference:
    name = upstream_of(name)
    registry = registry_of(name)
    if auth and registry == HUB:
        name = HUB_REGISTRY + repository_of(name).removeprefix(HUB) + version_of(name)
    is_cached = not auth and (registry == _LOADED_BY_HAND or (registry == HUB and not always_pull))
    return Reference(name, "", (), (), (), (), auth, is_checked_each_time=not is_cached)


def reference_of(image: Image) -> Reference:
    assert isinstance(image, Reference)
    return image


def pull_secret(image: Image) -> Json | None:
    if not (auth := reference_of(image).auth):
        return None
    login = base64.b64encode(f"{auth.username}:{auth.password}".encode()).decode()
    config = {"auths": {registry_of(image.id): {"auth": login}}}
    return {"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": json.dumps(config)}}
