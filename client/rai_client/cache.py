"""What the client remembers between runs. Losing it costs only time, or a notice given again."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from rai_client.profile import home


def recall(name: str) -> Any:
    try:
        stored = json.loads(_path(name).read_bytes())
        return stored["value"] if stored["version"] == 1 else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def remember(name: str, value: Any) -> None:
    path = _path(name)
    with contextlib.suppress(OSError):  # a read-only home is no reason to fail a job
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        draft.write_text(json.dumps({"version": 1, "value": value}))
        draft.replace(path)


def name_for(kind: str, project: str | Path) -> str:
    return f"{kind}-{hashlib.sha256(os.fsencode(project)).hexdigest()[:32]}"


def _path(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or home() / ".cache", "rai", f"{name}.json")


def remember_output(folder: Path) -> None:
    earlier = [path for path in recall("outputs") or [] if path != str(folder)]
    remember("outputs", [str(folder), *earlier[:99]])


def last_output_in(project: Path) -> Path | None:
    return next((Path(path) for path in recall("outputs") or [] if project in Path(path).parents), None)
