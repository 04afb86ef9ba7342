"""A volume: a named tree with versions, which outlasts jobs. Each version is a manifest and packs, as a source is."""

import secrets
from typing import Literal, NamedTuple, Self

from pydantic import Field

from rai_shared.models.record import Record, Revised
from rai_shared.models.sources import manifest_key, pack_key
from rai_shared.models.users import DEFAULT_COURSE

VOLUME_NAME, VOLUME_NAME_RULE = "[A-Za-z0-9][A-Za-z0-9._-]{0,62}", "up to 63 letters, digits and . _ -"
MAX_MOUNTS = 16  # of one job
MAX_VOLUMES = 200  # of one user
MAX_SHARES = 200  # of one volume
MAX_CONFLICTS_TOLD = 100

_RANDOM_DIGITS = 32  # in the id of a pack or a manifest


class VolumeMount(Record):
    owner: str  # empty in a spec that gives the plain name
    name: str
    path: str
    write: bool = False

    @property
    def title(self) -> str:
        return f"{self.owner}/{self.name}" if self.owner else self.name


class Mounted(Record):
    """What an attempt mounts. Each of its nodes gets the same, however often it asks."""

    version: int = 0  # 0, with no tree, while the volume is empty
    tree: str | None = None
    files: int = 0
    size: int = 0


class Conflict(Record):
    """Two writers changed one path."""

    path: str
    kept_as: str | None = None  # where the later one's is; none if one had deleted it, and the other's stays


class Saved(Record):
    version: int  # no new one, if nothing has changed
    conflicts: tuple[Conflict, ...] = ()  # the first few
    conflict_count: int = 0
    added: int = 0  # files and links, against the version before
    changed: int = 0
    removed: int = 0


class VolumeOutcome(Record):
    """Of the volume at the same index in the job's work."""

    mounted: int
    saved: int | None = None
    conflicts: tuple[Conflict, ...] = ()
    conflict_count: int = 0


class Lacking(Record):
    version: int = Field(description="The current one, which is the upload's `base`.")
    missing: list[str] = Field(description="Those of the digests that must be sent.")
    received: dict[str, int] = Field(description="By digest, the bytes that have come in pieces.")


class Piece(Record):
    digest: str = Field(pattern="^[0-9a-f]{64}$", description="Of the whole file.")
    size: int = Field(ge=1, le=1 << 60, description="Of the whole file.")
    offset: int = Field(ge=0, le=1 << 60)


class Pack(Record):
    id: str
    size: int


class Version(Record):
    number: int = 0
    tree: str | None = None  # the id of its manifest
    files: int = 0  # and folders
    size: int = 0
    packs: tuple[Pack, ...] = ()
    saved_at: float
    saved_by: str
    job: str | None = None

    @property
    def blob_keys(self) -> list[str]:
        return [manifest_key(self.tree), *(pack_key(pack.id) for pack in self.packs)] if self.tree else []


class Part(Pack):
    """Of an upload that is not finished: a pack of whole files with its manifest, or a piece of one large file."""

    piece_of: str | None = None  # that file's digest
    offset: int = 0
    kept_until: float

    @property
    def blob_keys(self) -> list[str]:
        return [pack_key(self.id)] if self.piece_of else [pack_key(self.id), manifest_key(self.id)]


class Volume(Revised):
    """Its blobs are not deleted while it lists them, whatever their expiry says."""

    version: Literal[1] = 1
    id: str  # a new one after it is removed and made again
    owner: str
    name: str
    current: Version
    parts: tuple[Part, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.owner}/{self.name}"

    def parts_at(self, now: float) -> tuple[Part, ...]:
        return tuple(part for part in self.parts if now < part.kept_until)

    def trees_at(self, now: float) -> list[str | None]:
        """Those whose files an upload need not bring."""
        return [self.current.tree, *(part.id for part in self.parts_at(now) if not part.piece_of)]

    def blob_keys_at(self, now: float) -> list[str]:
        return [*self.current.blob_keys, *(key for part in self.parts_at(now) for key in part.blob_keys)]

    def size_at(self, now: float) -> int:
        """As the quota counts it. An upload may replace all that is there, so the two are not added."""
        return max(self.current.size, sum(part.size for part in self.parts_at(now)))

    def new_blob_id(self) -> str:
        return self.id + secrets.token_hex(_RANDOM_DIGITS // 2)


def volume_id_in(blob_key: str) -> str:
    """Empty for a blob that is no volume's."""
    folder, _, blob_id = blob_key.partition("/")
    return blob_id[:-_RANDOM_DIGITS] if folder in ("packs", "manifests") else ""


class EarlierVersion(Version):
    volume: str
    kept_until: float


class Recipient(NamedTuple):
    """Of a share."""

    kind: str  # one that this release does not know gives nobody anything
    grantee: str

    @classmethod
    def user(cls, name: str) -> Self:
        return cls("user", name)

    @classmethod
    def team(cls, course: str, name: str) -> Self:
        return cls("team" if course == DEFAULT_COURSE else f"team in {course}", name)

    @classmethod
    def course(cls, name: str) -> Self:
        return cls("course", name)


class Share(Record):
    volume: str
    kind: str  # this and the next are a `Recipient`
    grantee: str
    write: bool = False

    @property
    def kind_and_course(self) -> tuple[str, str | None]:
        """`user`, `team` or `course`; and the course of a team."""
        kind, _, course = self.kind.partition(" in ")
        return kind, (course or DEFAULT_COURSE) if kind == "team" else None


class AttemptsVolume(Record):
    """What an attempt has mounted and saved, so that a repeated request gets the same answer."""

    job: str
    attempt: int
    index: int
    volume: str
    mounted: Version
    saved: Saved | None = None
    kept_until: float
