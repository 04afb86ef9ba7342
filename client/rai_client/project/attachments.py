"""The files and folders that an assignment's file names, by paths from where it lies."""

from __future__ import annotations

from pathlib import Path

from rai_client.errors import Failure
from rai_client.project import scanner
from rai_client.reporter import Reporter

MAX_FILE_SIZE = 16 << 20  # of one that the service is to read; it has lower limits for most kinds


def content_of(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_SIZE + 1)
    if len(content) > MAX_FILE_SIZE:
        raise Failure(f"{path} is larger than 16MiB. Is it the right file?")
    return content


def attached_file(assignment: Path, path: str) -> bytes:
    if not (file := _beside(assignment, path)).is_file():
        raise Failure(f"{assignment.name}: {file} is not a file. Give its path from the assignment's file.")
    return content_of(file)


def attached_folder(assignment: Path, path: str, max_files: int, reporter: Reporter) -> list[scanner.Item]:
    """As a project is sent, so that .raiignore and scripts from Windows work here too."""
    if not (folder := _beside(assignment, path)).is_dir():
        raise Failure(f"{assignment.name}: {folder} is not a folder. Give its path from the assignment's file.")
    return scanner.scan(folder.resolve(), (), max_files, reporter)


def _beside(assignment: Path, path: str) -> Path:
    return assignment.parent / path.replace("\\", "/")
