"""The rules of .raiignore, one of whose lines may take in those of git."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rai_client.errors import Failure
from rai_client.project.patterns import patterns_of
from rai_client.textfile import read_text

if TYPE_CHECKING:
    from rai_client.project.gitignore import GitRules

INCLUDE_GITIGNORE = ":include .gitignore"
_NAMES = (".raiignore", ".raiignore.txt")


class _File(NamedTuple):
    prefix: str  # of the names in its folder
    rules: list[tuple[re.Pattern[str], bool]]  # the last first, each with whether it ignores
    brought_back: list[str]  # the paths after its `!`s, from the top of the project

    def verdict(self, name: str, is_folder: bool) -> bool | None:
        """The last rule for the entry itself decides, and else the last for a folder above it."""
        name, inherited = name[len(self.prefix) :] + "/" * is_folder, None
        for regex, ignores in self.rules:
            if (found := regex.search(name)) and not found.lastgroup:
                return ignores
            if found and inherited is None:
                inherited = ignores
        return inherited


class IgnoreRules(NamedTuple):
    """For the entries of one folder."""

    files: tuple[_File, ...] = ()  # the nearest first
    git: GitRules | None = None

    def inside(self, folder: str, prefix: str, entries: Iterable[os.DirEntry[str]]) -> IgnoreRules:
        """`self` is for the folder above it."""
        files, git = self.files, self.git and self.git.inside(folder)
        for path in raiignores_among(entries):
            text = read_text(path)
            files = (_parse(text, path, prefix), *files)
            if not git and includes_gitignore(text):
                from rai_client.project.gitignore import GitRules

                git = GitRules.of(Path(folder))
        return IgnoreRules(files, git)

    def ignores(self, name: str, path: str, is_folder: bool) -> bool:
        """The nearest .raiignore with a matching rule decides, and git only where none has one."""
        for file in self.files:
            if (verdict := file.verdict(name, is_folder)) is not None:
                return verdict
        if not (self.git and self.git.ignores(path, is_folder)):
            return False
        # `!data/small.csv` is of no use unless data is looked into.
        return not any(wanted.startswith(f"{name}/") for file in self.files for wanted in file.brought_back)


def raiignores_among(entries: Iterable[os.DirEntry[str]]) -> list[Path]:
    return [Path(entry) for entry in entries if entry.name.lower() in _NAMES and entry.is_file()]


def raiignores_in(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(raiignores_among(entries))


def includes_gitignore(text: str) -> bool:
    return any(map(_is_the_include, text.splitlines()))


def _is_the_include(line: str) -> bool:
    return line.partition("#")[0].lower().split() == INCLUDE_GITIGNORE.split()


def _parse(text: str, path: Path, prefix: str) -> _File:
    lines = text.splitlines()
    for number, line in enumerate(lines, 1):
        if re.match(r"(?i)\W*include\W+gitignore|\s*:include\b", line) and not (
            line[0] == "#" or _is_the_include(line)
        ):
            raise Failure(f"{path}, line {number}: write `{INCLUDE_GITIGNORE}`. No other file can be included.")
    patterns = patterns_of([line for line in lines if not _is_the_include(line)])
    if mistake := next((each.mistake for each in patterns if each.mistake), None):
        raise Failure(f"{path}: {mistake}. Its rules are those of .gitignore.")
    rules = [(re.compile(each.regex), each.ignores) for each in reversed(patterns) if each.regex]
    return _File(prefix, rules, [prefix + line[1:].lstrip("/") for line in lines if line.startswith("!")])
