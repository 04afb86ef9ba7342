"""What tells one project from another, in the history and for `commands.incremental`."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path


def identity_of(folder: Path) -> dict[str, str | None]:
    """The folder's path is the user's own business, so only its digest is sent."""
    folder = folder.expanduser().resolve()
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]
    return {"project": as_label(folder.name), "folder": digest, "commit": _commit_of(folder)}


def as_label(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:200])


def _commit_of(folder: Path) -> str | None:
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        return None
    import subprocess

    try:
        found = subprocess.run(["git", "rev-parse", "--verify", "HEAD"], cwd=folder, capture_output=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return found.stdout.decode().strip() or None
