"""A project: a folder, its spec, and the files of it that are sent."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from rai_client.arguments import path_from
from rai_client.cache import last_output_in
from rai_client.errors import Failure
from rai_client.profile import Profile
from rai_client.project import scanner
from rai_client.project.unwanted_files import tell_of_unwanted
from rai_client.reporter import Reporter
from rai_client.textfile import read_text


class Spec(NamedTuple):
    name: str  # of its file, for the service's messages
    text: str


class Project:
    def __init__(self, folder: str | Path, output: str | Path | None = None) -> None:
        """`output` is where the results will go, which is not sent."""
        self.folder, self._output = path_from(folder, "folder").resolve(), output
        if not self.folder.is_dir():
            raise Failure(f"{folder} is not a folder. Name the folder that holds rai_build.yml.")

    def spec(self, named: str | Path | None = None) -> Spec:
        """One that is named is looked for from the current folder, and then from the project's."""
        if not named:
            path = scanner.find_spec(self.folder)
        elif not (path := path_from(named, "spec")).exists() and (self.folder / path).exists():
            path = self.folder / path
        return Spec(os.fsencode(path.name).decode(errors="replace"), read_text(path))

    def spec_if_any(self, named: str | Path | None) -> Spec:
        return self.spec(named) if named or scanner.specs_in(self.folder) else Spec("rai_build.yml", "")

    def scan(self, profile: Profile, max_files: int, reporter: Reporter) -> list[scanner.Item]:
        private = [self._output, last_output_in(self.folder), profile.path]
        items = scanner.scan(self.folder, [Path(path).resolve() for path in private if path], max_files, reporter)
        tell_of_unwanted(self.folder, items, reporter)
        return items
