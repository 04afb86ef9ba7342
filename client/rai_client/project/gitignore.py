"""What git ignores: the .gitignore files from the top of a repository down, and the files that it tracks anyway."""

from __future__ import annotations

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rai_client.project.patterns import patterns_of

GITIGNORE = ".gitignore"


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    ignores: bool
    only_folders: bool

    def matches(self, name: str, is_folder: bool) -> bool:
        """pathspec also matches all that lies in a matching folder, and marks that with a group. git does not."""
        found = (is_folder or not self.only_folders) and self.pattern.search(name)
        return bool(found and not found.lastgroup)


class _File:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        name = _below(self._folder, path)
        return next((rule.ignores for rule in self._last_rule_first if rule.matches(name, is_folder)), None)

    @cached_property
    def _last_rule_first(self) -> list[_Rule]:
        """As with git, nothing in the file is an error."""
        try:
            content = Path(self._folder, GITIGNORE).read_bytes()
        except OSError:
            return []
        lines = content.decode(json.detect_encoding(content), "replace").splitlines()[::-1]
        unslashed = [re.sub("/ *$", "", line) for line in lines]
        return [
            _Rule(re.compile(pattern.regex), pattern.ignores, only_folders=line != shorter)
            for line, shorter, pattern in zip(lines, unslashed, patterns_of(unslashed))
            if pattern.regex
        ]


class _Index:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def has(self, path: str) -> bool:
        return _below(self._folder, path) in self._names

    @cached_property
    def _names(self) -> set[str]:
        """Of the tracked files and their folders. Without git, there are none."""
        import subprocess

        command = ["git", "-c", "core.fsmonitor=", "ls-files", "-z"]  # that setting may name a program to run
        try:
            listing = subprocess.run(command, cwd=self._folder, capture_output=True, timeout=10).stdout
        except (OSError, subprocess.TimeoutExpired):
            return set()
        names: set[str] = set()
        for name in os.fsdecode(listing).split("\0"):
            while name and name not in names:
                names.add(name)
                name = name.rpartition("/")[0]
        return names


class GitRules(NamedTuple):
    """For the entries of one folder. A .gitignore is read only when it is first needed."""

    files: tuple[_File, ...] = ()  # the nearest first
    tracked: _Index | None = None
    is_in_ignored_folder: bool = False

    @classmethod
    def of(cls, project: Path) -> GitRules:
        """A project that the repository around it ignores is no part of that, as under a home folder with `*`."""
        folders = [project, *project.parents]
        top = next((depth for depth, folder in enumerate(folders) if os.path.lexists(folder / ".git")), None)
        rules = cls() if top is None else cls(tracked=_Index(str(project)))
        for folder in reversed(folders[: top or 0]):
            rules = rules._with_file_of(str(folder.parent))
            if rules._match(str(folder), is_folder=True):
                rules = rules._replace(files=())
                break
        return rules._with_file_of(str(project))

    def inside(self, folder: str) -> GitRules:
        """`self` is for the folder above it."""
        rules = self
        if self._match(folder, is_folder=True):
            rules = self._replace(is_in_ignored_folder=True)
        elif os.path.lexists(os.path.join(folder, ".git")):
            rules = GitRules(tracked=_Index(folder))
        return rules._with_file_of(folder)

    def ignores(self, path: str, is_folder: bool) -> bool:
        return self._match(path, is_folder) and not (self.tracked and self.tracked.has(path))

    def _with_file_of(self, folder: str) -> GitRules:
        has_one = os.path.isfile(os.path.join(folder, GITIGNORE))
        return self._replace(files=(_File(folder), *self.files)) if has_one else self

    def _match(self, path: str, is_folder: bool) -> bool:
        verdicts = (file.verdict(path, is_folder) for file in self.files)
        return self.is_in_ignored_folder or next((verdict for verdict in verdicts if verdict is not None), False)


def _below(folder: str, path: str) -> str:
    return path[len(folder) :].replace(os.sep, "/").lstrip("/")
