"""Who may use which volume, how much a user stores, and removing volumes: what gateway, archiver and `raid` share."""

import secrets
import shlex
import time
from collections.abc import Iterator
from typing import NamedTuple

from rai_shared.courses import settings_in_each_course
from rai_shared.errors import Refusal
from rai_shared.models.users import User
from rai_shared.models.volumes import MAX_VOLUMES, Recipient, Version, Volume, VolumeMount
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import GIB, size_text


class Access(NamedTuple):
    """A volume as one user has it."""

    volume: Volume
    write: bool

    @property
    def owner(self) -> str:
        return self.volume.owner


async def find(store: Store, user: User, owner: str | None, name: str) -> Access | None:
    """Without an owner, the user's own, or else the only one of that name that is shared with them."""
    if owner in (None, "", user.name) and (own := await store.volumes.get(owner=user.name, name=name)):
        return Access(own, write=True)
    shared = await _shared_with(store, user)
    found = [each for each in shared if each.volume.name == name and owner in (None, "", each.owner)]
    if len(found) > 1:
        titles = " or ".join(each.volume.title for each in found[:5])
        raise Refusal(409, f"Several volumes named {name} are shared with you. Write {titles}.")
    return found[0] if found else None


async def all_of(store: Store, user: User) -> list[Access]:
    """Their own first."""
    own = await store.volumes.find(owner=user.name)
    return [*(Access(volume, write=True) for volume in own), *await _shared_with(store, user)]


async def _shared_with(store: Store, user: User) -> list[Access]:
    shares = [share for each in _recipients_with(user) for share in await store.shares.find(**each._asdict())]
    writable = {share.volume for share in shares if share.write}
    volumes = [await store.volumes.get(id=volume_id) for volume_id in {share.volume for share in shares}]
    found = [Access(each, each.id in writable) for each in volumes if each and each.owner != user.name]
    return sorted(found, key=lambda each: each.volume.title)


def _recipients_with(user: User) -> Iterator[Recipient]:
    yield Recipient.user(user.name)
    for membership in user.memberships:
        yield Recipient.course(membership.course)
        if membership.team:
            yield Recipient.team(membership.course, membership.team)


def empty(owner: str, name: str) -> Volume:
    nothing = Version(saved_at=time.time(), saved_by=owner)
    return Volume(id=secrets.token_hex(8), owner=owner, name=name, current=nothing)


async def create(store: Store, owner: str, name: str) -> Volume:
    """Unless it is there."""
    while not (volume := await store.volumes.get(owner=owner, name=name)):
        if len(await store.volumes.find(owner=owner)) >= MAX_VOLUMES:
            raise Refusal(403, f"You may have {MAX_VOLUMES} volumes. `rai volume remove NAME` removes one.")
        await store.volumes.add(empty(owner, name))
    return volume


async def mountable(store: Store, settings: Settings, user: User, mount: VolumeMount) -> Volume:
    """One of the user's own that is to be written need not be there yet, and is not made here."""
    access = await find(store, user, mount.owner, mount.name)
    if not access and not (mount.write and mount.owner in ("", user.name)):
        raise missing(user, mount.owner, mount.name)
    volume, may_write = access or (empty(user.name, mount.name), True)
    if mount.write and not may_write:
        raise read_only(volume, user)
    if mount.write:
        await check_quota(store, settings, volume, volume.current.size, user.name)
    return volume


async def version_of(store: Store, volume: Volume, number: int | None) -> Version:
    """Without a number, the current one."""
    if number is None or number == volume.current.number:
        return volume.current
    if number == 0:
        return empty(volume.owner, volume.name).current
    earlier = await store.earlier_versions.get(volume=volume.id, number=number)
    if not earlier or earlier.kept_until < time.time():
        cause = f"{volume.title} has no version {number}, or no longer."
        raise Refusal(404, f"{cause} `rai volume list {volume.title}` shows those that are kept.")
    return earlier


def missing(user: User, owner: str | None, name: str) -> Refusal:
    """The same for one that is not shared with the asker, whose name is its owner's business."""
    if owner and owner != user.name:
        cause = f"There is no volume {owner}/{name} that is shared with you."
        return Refusal(404, f"{cause} Check its name, or have {owner} run `rai volume share`.")
    step = f"`rai volume list` shows those that you have, and `rai volume put {name} FOLDER` makes one."
    return Refusal(404, f"You have no volume {name}. {step}")


def read_only(volume: Volume, user: User) -> Refusal:
    share = f"rai volume share {volume.name} --user {shlex.quote(user.name)} --write"
    own = f"name {user.name}/{volume.name} for a volume of your own"
    return Refusal(403, f"You may only read the volume {volume.title}. Have {volume.owner} run `{share}`, or {own}.")


# The quota


async def stored_bytes(store: Store, owner: str) -> int:
    """What counts against `max_storage`: the current version of each volume, or its unfinished upload if larger."""
    return sum(volume.size_at(time.time()) for volume in await store.volumes.find(owner=owner))


async def quota_of(store: Store, settings: Settings, owner: str) -> int:
    user = await store.users.get(name=owner)
    allowed = await settings_in_each_course(store, user, settings) if user else [settings]
    return max(each.max_storage for each in allowed)


async def check_quota(store: Store, settings: Settings, volume: Volume, size: int, asker: str) -> None:
    """That the volume may have this size. Its owner is charged, whoever writes."""
    now, quota = time.time(), await quota_of(store, settings, volume.owner)
    others = {each.name: each.size_at(now) for each in await store.volumes.find(owner=volume.owner)}
    sizes = others | {volume.name: size}
    if (excess := sum(sizes.values()) - quota) <= 0:
        return
    grant = f"`raid user set {shlex.quote(volume.owner)} --max-storage {(quota + excess) // GIB + 1}GiB`"
    beyond = f"{size_text(excess)} more than the storage quota of {size_text(quota)}"
    if asker != volume.owner:
        raise Refusal(403, f"{volume.owner} would have {beyond}. Have them free that, or the operator run {grant}.")
    largest = ", ".join(f"{name} ({size_text(sizes[name])})" for name in sorted(sizes, key=lambda n: -sizes[n])[:5])
    free = f"Free that with `rai volume remove NAME`, or have the operator run {grant}."
    raise Refusal(403, f"Your volumes would hold {beyond}: {largest}. {free}")


# Removing


async def remove(store: Store, volume: Volume) -> None:
    """The archiver deletes its bytes within seconds; if this is interrupted, when they would have expired."""
    earlier = await store.earlier_versions.find(volume=volume.id)
    keys = {key for version in (volume.current, *earlier) for key in version.blob_keys}
    keys |= {key for part in volume.parts for key in part.blob_keys}
    for share in await store.shares.find(volume=volume.id):
        await store.shares.delete(volume=volume.id, kind=share.kind, grantee=share.grantee)
    for version in earlier:
        await store.earlier_versions.delete(volume=volume.id, number=version.number)
    await store.volumes.delete(id=volume.id)
    await store.expiry.end(list(keys))


async def erase_volumes_of(store: Store, user: str) -> int:
    """Also what is shared with them, which a later user of that name must not inherit. Returns how many they had."""
    for share in await store.shares.find(kind="user", grantee=user):
        await store.shares.delete(volume=share.volume, kind="user", grantee=user)
    for volume in (volumes := await store.volumes.find(owner=user)):
        await remove(store, volume)
    return len(volumes)
