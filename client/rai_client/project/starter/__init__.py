"""The files that `rai init` writes."""

from __future__ import annotations

import pkgutil
from pathlib import Path

from rai_client.errors import Failure
from rai_client.project.scanner import REUSE_SCRIPT, specs_in
from rai_client.project.starter.raiignore import write_raiignore
from rai_client.project.starter.spec import spec_for
from rai_client.project.starter.survey import survey
from rai_client.reporter import Reporter


def write_starter(folder: Path, reporter: Reporter) -> Path:
    """Returns the spec's path. That is written last, so that after an error `rai init` can be run again."""
    folder.mkdir(parents=True, exist_ok=True)
    if specs := specs_in(folder):
        raise Failure(f"{folder / specs[0]} exists already. Edit it, or remove it first.")
    found = survey(folder)
    spec = spec_for(found)
    write_raiignore(folder, found, reporter)
    if found.makefile and not (script := folder / REUSE_SCRIPT).exists():
        script.write_bytes(pkgutil.get_data(__name__, REUSE_SCRIPT) or b"")
        reporter.say(f"Wrote {script}, with which a job compiles only the sources that you have edited.")
    (path := folder / "rai_build.yml").write_bytes(spec.encode())
    return path
