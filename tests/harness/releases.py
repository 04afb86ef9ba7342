"""Earlier releases, taken from the repository's history."""

import os
import subprocess
from pathlib import Path

RELEASES = {1: "a3cc822"}  # by store format
_CHECKOUT = Path(__file__).parents[2]


def unpack_release(commit, folder):
    """Returns the variables under which `raid` is that release's."""
    if not folder.exists():
        command = ["git", "-c", "safe.directory=*", "archive", commit]
        archive = subprocess.run(command, cwd=_CHECKOUT, capture_output=True)
        assert not archive.returncode, f"These tests need the history: run `git fetch --unshallow`. {archive.stderr}"
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {
        "PYTHONPATH": os.pathsep.join(str(package.parent) for package in folder.glob("**/rai_*/") if package.is_dir())
    }
