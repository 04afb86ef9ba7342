"""Image references."""

import hashlib
import re
from fnmatch import fnmatchcase

# The image with compilers that an executor provides by itself. No registry has this name.
STOCK_IMAGE = "localhost/rai-default:1"
STOCK_UPSTREAM = "mcr.microsoft.com/devcontainers/cpp:debian-12"  # what it is, where a registry is in reach

# The executors' own names for things, and ids, which an engine resolves from a few digits.
_RESERVED = re.compile(r"localhost/rai-(?!default:)|sha256:|[0-9a-f]{64}$")

_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]+)?"
_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?:{_HOST}/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?", re.ASCII
)


def upstream_of(name: str) -> str:
    """The name under which a registry has it."""
    return STOCK_UPSTREAM if name == STOCK_IMAGE else name


def image_named(text: str) -> str:
    """Checked, because a reference becomes part of a path in the engine's API."""
    if len(text) > 400 or not _REFERENCE.fullmatch(text):
        raise ValueError(f"{text!r} is not an image name; write it in lower case, like ubuntu:24.04")
    if _RESERVED.match(canonical(text)) or _RESERVED.match(text):
        raise ValueError(f"{text!r} is an id or a reserved name; give the image's own name")
    return text


def own_repository(namespace: str) -> str:
    return f"localhost/rai-own/{namespace}"


def own_name(namespace: str, name: str) -> str:
    """What the engine calls an image that a user has built. No spec can name it."""
    return f"{own_repository(namespace)}:{hashlib.sha256(name.encode()).hexdigest()[:32]}"


def registry_of(reference: str) -> str:
    return _split(reference)[0].partition("/")[0]


def repository_of(reference: str) -> str:
    return _split(reference)[0]


def version_of(reference: str) -> str:
    """`:tag`, `@digest` or nothing."""
    return _split(reference)[1]


def canonical(reference: str) -> str:
    """The one spelling of `ubuntu`, `ubuntu:latest` and `docker.io/library/ubuntu`, as the engine lists it."""
    name = reference.removeprefix("index.docker.io/").removeprefix("docker.io/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def matches(reference: str, pattern: str) -> bool:
    """A pattern without a tag allows every version. A digest overrides a tag, so no tag's pattern vouches for it."""
    (name, version), (names, versions) = _split(canonical(reference)), _split(pattern)
    return pattern == "*" or (fnmatchcase(name, names) and (versions in ("", ":*") or fnmatchcase(version, versions)))


def _split(reference: str) -> tuple[str, str]:
    """The repository with its registry written out, and `:tag`, `@digest` or nothing."""
    name, at, digest = reference.partition("@")
    tag = "".join(name.rpartition("/")[2].partition(":")[1:])
    name = name.removesuffix(tag).removeprefix("index.docker.io/").removeprefix("docker.io/")
    first, slash, _ = name.partition("/")
    if not (slash and re.search(r"[.:A-Z]|^localhost$", first)):
        name = f"docker.io/{name}" if slash or name == "*" else f"docker.io/library/{name}"
    return name, at + digest or tag
