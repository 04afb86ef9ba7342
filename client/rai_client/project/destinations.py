"""Where an export goes. An earlier one may hold someone's notes by now, so none is ever replaced."""

from __future__ import annotations

import itertools
from pathlib import Path

from rai_client.errors import Failure


def new_folder(chosen: str | Path | None, usual: str) -> Path:
    folder = Path(chosen) if chosen else vacant(usual)
    if folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} is not empty. Name a new folder.")
    return folder


def vacant(stem: str | Path, suffix: str = "") -> Path:
    paths = (Path(f"{stem}{f'-{number}' * (number > 1)}{suffix}") for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
