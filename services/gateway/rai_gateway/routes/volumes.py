"""Volumes: listing, sharing and removing them, and passing their bytes to and from the archiver."""

import re
import time
from typing import Self

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, model_validator

from rai_gateway.api import responses
from rai_gateway.api.route import Call, route
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.auth.courses import candidates_for, participant_for
from rai_gateway.auth.policy import Action
from rai_gateway.routes.downloads import RANGE, passed_on
from rai_shared import volumes
from rai_shared.courses import the_one_meant
from rai_shared.errors import Refusal
from rai_shared.http.rate_limits import RateLimit
from rai_shared.http.server import body_blocks
from rai_shared.models.sources import Digests, most_digest_bytes
from rai_shared.models.users import NAME_PATTERN
from rai_shared.models.volumes import (
    MAX_SHARES,
    VOLUME_NAME,
    VOLUME_NAME_RULE,
    Lacking,
    Piece,
    Recipient,
    Saved,
    Share,
    Volume,
)
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.volumes import Access

_VOLUME = "/v1/volumes/{volume}"
_BYTES = "application/octet-stream"


class Whose(BaseModel):
    owner: str | None = Field(
        None, pattern=f"^{NAME_PATTERN}$", description="By default you, or else whoever shares one of that name."
    )


class VersionQuery(Whose):
    version: int | None = Field(None, ge=0, le=1 << 60, description="By default the current one.")


class UploadQuery(Whose):
    size: int = Field(0, ge=0, le=1 << 60, description="Of the whole tree, so that the quota refuses it beforehand.")


class PieceQuery(Whose, Piece):
    pass


class BaseQuery(Whose):
    base: int = Field(ge=0, le=1 << 60, description="The version that the tree is to replace.")


class Grantee(Whose):
    model_config = ConfigDict(extra="forbid")

    user: str | None = Field(None, pattern=f"^{NAME_PATTERN}$")
    team: str | None = Field(None, pattern=r"^[^\x00-\x1f]{1,200}$", description="Whoever is in it at the time.")
    everyone: bool = Field(False, description="Whoever is in the course at the time. For its staff.")

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if bool(self.user) + bool(self.team) + self.everyone != 1:
            raise ValueError("give either user or team, or everyone")
        return self

    def names(self, share: Share, course: str) -> bool:
        """With no course, in any."""
        kind, teams_course = share.kind_and_course
        if self.everyone:
            return kind == "course" and course in ("", share.grantee)
        if self.team:
            return (kind, share.grantee) == ("team", self.team) and course in ("", teams_course)
        return (kind, share.grantee) == ("user", self.user)


class ShareQuery(Grantee):
    write: bool = False


class VolumeRoutes:
    def __init__(self, settings: Settings, store: Store, archiver: ArchiverClient) -> None:
        self._settings, self._store, self._archiver = settings, store, archiver
        self._uploads = RateLimit(settings, store, "begin or finish the upload of a volume")

    @route("GET", "/v1/volumes", Action.READ)
    async def volumes(self, call: Call) -> responses.Volumes:
        """Your volumes, and those that are shared with you."""
        found = await volumes.all_of(self._store, call.user)
        return responses.Volumes(volumes=[await self._shown(call, access) for access in found])

    @route("GET", _VOLUME, Action.READ)
    async def volume(self, call: Call, query: Whose) -> responses.VolumeHistory:
        """A volume, with the versions that are kept."""
        volume = (access := await self._named(call, query, Action.READ)).volume
        earlier = await self._store.earlier_versions.latest(1000, volume=volume.id)
        kept = [each for each in earlier if each.number < volume.current.number and time.time() < each.kept_until]
        versions = [responses.Version(**dict(each)) for each in (volume.current, *kept) if each.tree]
        return responses.VolumeHistory(**dict(await self._shown(call, access)), versions=versions)

    @route("DELETE", _VOLUME, Action.MANAGE)
    async def remove(self, call: Call, query: Whose) -> responses.Volume:
        """Remove a volume, with all its versions."""
        volume = (access := await self._named(call, query, Action.MANAGE)).volume
        for job in await self._store.jobs.live(volume.owner):
            if any(each.title == volume.title for each in job.work.volumes):
                raise Refusal(409, f"Your job {job.id} needs {volume.name}. Wait for it, or run `rai cancel {job.id}`.")
        shown = await self._shown(call, access)
        await volumes.remove(self._store, volume)
        return shown

    @route("PUT", f"{_VOLUME}/shares", Action.MANAGE, takes_course=True)
    async def share(self, call: Call, query: ShareQuery) -> responses.Volume:
        """Let a user, a team or a whole course read a volume, or also write to it."""
        volume = (access := await self._named(call, query, Action.MANAGE)).volume
        key = {"volume": volume.id, **(await self._recipient(call, query))._asdict()}
        is_new = not await self._store.shares.get(**key)
        if is_new and len(await self._store.shares.find(volume=volume.id)) >= MAX_SHARES:
            raise Refusal(403, f"A volume may have {MAX_SHARES} shares. Share it with teams, or take some back.")
        await self._store.shares.put(Share(**key, write=query.write))
        return await self._shown(call, access)

    @route("DELETE", f"{_VOLUME}/shares", Action.MANAGE)
    async def unshare(self, call: Call, query: Grantee) -> responses.Volume:
        """Take a share back. Jobs that have mounted the volume go on.

        A team's or a course's goes in each course, unless the query's `course` names one. You need not be in it.
        """
        access = await self._named(call, query, Action.MANAGE)
        course = call.request.query.get("course", "").lower()
        for share in await self._store.shares.find(volume=access.volume.id):
            if query.names(share, course):
                await self._store.shares.delete(**share.model_dump(exclude={"write"}))
        return await self._shown(call, access)

    async def _recipient(self, call: Call, query: Grantee) -> Recipient:
        if query.user:
            if not await self._store.users.get(name=query.user):
                raise Refusal(404, f"There is no user {query.user}. `rai whoami` shows them their name.")
            return Recipient.user(query.user)
        if not query.team:  # a name that a whole class sees could catch what their jobs read, so students may not
            return Recipient.course((await participant_for(self._store, call, Action.SUPERVISE)).course.name)
        candidates = await candidates_for(self._store, call)
        fitting = [each for each in candidates if await self._store.users.in_course(each.course.name, query.team)]
        if not fitting:
            raise Refusal(404, f"Nobody is in a team named {query.team!r}. `rai whoami` shows a user's team.")
        return Recipient.team(the_one_meant(fitting, f"There is a team {query.team!r}").course.name, query.team)

    # Uploading

    @route("POST", f"{_VOLUME}/missing", Action.WRITE, accepts={"application/json": Digests})
    async def missing(self, call: Call, query: UploadQuery) -> Lacking:
        """Begin an upload: which files it must bring. A volume of your own is made if there is none.

        Send those to `files` or `pieces`, and then the tree to `versions`. What has come is kept for a week.
        """
        await self._uploads.use(call.user)
        is_own = query.owner in (None, call.user.name)
        if is_own and not await volumes.find(self._store, call.user, query.owner, name := _name_in(call)):
            await self._check_quota(call, volumes.empty(call.user.name, name), query.size)
            await volumes.create(self._store, call.user.name, name)
        volume = (await self._named(call, query, Action.WRITE)).volume
        await self._check_quota(call, volume, query.size)
        limit = most_digest_bytes(self._settings.max_volume_files)
        return Lacking.model_validate_json(await self._pass_on(call, volume, "missing", limit))

    @route("POST", f"{_VOLUME}/files", Action.WRITE, accepts={_BYTES: "A tar or tar.gz."})
    async def add_files(self, call: Call, query: Whose) -> responses.Received:
        """Send some of the missing files. Only their contents count."""
        await self._pass_on(call, (await self._named(call, query, Action.WRITE)).volume, "files")
        return responses.Received()

    @route("POST", f"{_VOLUME}/pieces", Action.WRITE, accepts={_BYTES: "The bytes from that offset."})
    async def add_piece(self, call: Call, query: PieceQuery) -> responses.Received:
        """Send the next piece of a large file."""
        volume = (await self._named(call, query, Action.WRITE)).volume
        await self._pass_on(call, volume, "pieces", **query.model_dump(exclude={"owner"}))
        return responses.Received()

    @route("POST", f"{_VOLUME}/versions", Action.WRITE, accepts={_BYTES: "A tar or tar.gz of the whole tree."})
    async def add_version(self, call: Call, query: BaseQuery) -> Saved:
        """Finish an upload: save a tree as the next version.

        Files that the volume holds may be listed by `RAI.held`, as for `/v1/sources`. What others have saved since
        `base` is merged in.
        """
        await self._uploads.use(call.user)
        volume = (await self._named(call, query, Action.WRITE)).volume
        return Saved.model_validate_json(await self._pass_on(call, volume, "versions", base=query.base))

    # Downloading

    @route("GET", f"{_VOLUME}/manifest", Action.READ, headers=RANGE, produces={_BYTES: "The manifest."})
    async def manifest(self, call: Call, query: VersionQuery) -> web.StreamResponse:
        """The tree of a version.

        After a line of its own version, a JSON line `[path, kind, mode, mtime, size, digest, pack, offset, target]`
        for each file, folder and link.
        """
        volume = (await self._named(call, query, Action.READ)).volume
        if not (tree := (await volumes.version_of(self._store, volume, query.version)).tree):
            raise Refusal(404, f"Nothing has been saved to {volume.title} yet. `rai volume put` or a job does that.")
        return await passed_on(call, self._archiver, self._archiver.volume_link(volume, f"manifests/{tree}"), _BYTES)

    @route("GET", _VOLUME + "/packs/{pack:[a-f0-9]+}", Action.READ, headers=RANGE, produces={_BYTES: "The pack."})
    async def pack(self, call: Call, query: Whose) -> web.StreamResponse:
        """Files' contents, end to end, as a manifest names them."""
        link = self._archiver.volume_link((await self._named(call, query, Action.READ)).volume, f"packs/{call['pack']}")
        return await passed_on(call, self._archiver, link, _BYTES)

    async def _named(self, call: Call, whose: Whose, action: Action) -> Access:
        if not (access := await volumes.find(self._store, call.user, whose.owner, name := _name_in(call))):
            raise volumes.missing(call.user, whose.owner, name)
        call.require(action, access)
        return access

    async def _check_quota(self, call: Call, volume: Volume, size: int) -> None:
        if size > volume.current.size:
            await volumes.check_quota(self._store, self._settings, volume, size, call.user.name)

    async def _pass_on(self, call: Call, volume: Volume, step: str, limit: int = 0, **query: object) -> bytes:
        blocks = body_blocks(call.request, limit or self._settings.max_upload, "The upload")
        return await self._archiver.upload_to(volume, step, blocks, asker=call.user.name, **query)

    async def _shown(self, call: Call, access: Access) -> responses.Volume:
        volume, current = access.volume, access.volume.current
        shares = await self._store.shares.find(volume=volume.id) if call.may(Action.MANAGE, access) else []
        return responses.Volume(
            **dict(current),
            owner=volume.owner,
            name=volume.name,
            version=current.number,
            write=access.write,
            unfinished=sum(part.size for part in volume.parts_at(time.time())),
            shares=list(map(_share_shown, shares)),
        )


def _share_shown(share: Share) -> responses.Share:
    kind, course = share.kind_and_course
    return responses.Share(kind=kind, grantee=share.grantee, course=course, write=share.write)


def _name_in(call: Call) -> str:
    if not re.fullmatch(VOLUME_NAME, name := call["volume"]):
        raise Refusal(400, f"{name[:80]!r} is no volume's name. Use {VOLUME_NAME_RULE}")
    return name
