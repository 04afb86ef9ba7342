"""Image references."""

import re

# The image with compilers that an executor provides by itself. No registry has this name.
STOCK_IMAGE = "localhost/rai-default:1"

_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]+)?"
_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?:{_HOST}/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?", re.ASCII
)


def image_named(text: str) -> str:
    """Checked, because a reference becomes part of a path in the engine's API."""
    if len(text) > 400 or not _REFERENCE.fullmatch(text):
        raise ValueError(f"{text!r} is not an image name; write it in lower case, like ubuntu:24.04")
    return text


def canonical(reference: str, default_tag: str = "latest") -> str:
    """The one spelling of `ubuntu`, `ubuntu:latest` and `docker.io/library/ubuntu`, as the engine lists it."""
    name = reference.removeprefix("index.docker.io/").removeprefix("docker.io/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:{default_tag}"
