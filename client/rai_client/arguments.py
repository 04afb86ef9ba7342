"""Checks what users' own code passes in, so that a wrong type is named where it was given."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from rai_client.errors import WrongType


def require(value: object, kinds: type | tuple[type, ...], name: str, wanted: str) -> None:
    """The value stays out of the message, since it may be a secret."""
    if not isinstance(value, kinds):
        raise WrongType(f"{name} cannot be of the type {type(value).__name__}. Give {wanted}.")


def path_from(value: str | Path, name: str) -> Path:
    require(value, (str, os.PathLike), name, "a path, as text or as a Path")
    return Path(value).expanduser()


def variables_from(env: Mapping[str, object] | None) -> Mapping[str, object]:
    require(env or {}, Mapping, "env", 'values by variable, such as {"SEED": 7}')
    return env or {}
