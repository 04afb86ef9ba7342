"""Which of a project's files some commands name. It blocks.

A setup is given these and no others. So a word that is misread here costs a needless run, or fails for a missing file,
and never leaves a stale image.
"""

import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from rai_executor.sources.tree import Tree
from rai_executor.verdict import JobOver
from rai_shared.models.sources import Entry
from rai_shared.units import MIB

_LISTS_OTHERS = ".sh", ".bash", ".txt", ".in", ".yml", ".yaml"  # scripts, pip's requirements and conda's environments
_MAX_READ = 4 * MIB  # of those together
_MAX_COMPARISONS = 5_000_000  # of a name with a pattern

_IGNORED = re.compile(r"(?<!\S)#.*|\\\n|\bcd\s+/src/?(?![^\s;&|])")
_UNKNOWN_FOLDER = re.compile(r"""(?:\$\([^()]{0,200}\)|\$\{\w+\}|\$\w+)(?="?/\w)""")  # as in "$(dirname "$0")/file"
_WORD = re.compile(r"""(?:'[^'\n]{0,4096}'|"[^"\n]{0,4096}"|\\.|[^\s'";&|<>()`])+|[\n;&|]""")
_PIECE = re.compile(r"""[^\s'"\\=,:;@\[\]()<>]+""")  # as in --find-links=wheels, .[test] and sh -c "sh file"


def named_files(commands: Iterable[str], tree: Tree) -> list[Entry]:
    """With the folders that hold them, and in the tree's order."""
    selection = _Selection(tree)
    for command in commands:
        for word, may_be_folder in _words(command):
            selection.add(word, "", may_be_folder=may_be_folder)
    for folder, text in selection.texts():
        # Here a lone word is most often a package, and a lone dot or star is seldom about the project.
        for word in {word for word, _ in _words(text) if word.strip(".*")}:
            for start in {"", folder}:
                selection.add(word, start, may_be_folder="/" in word)
    return selection.entries()


def _words(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it could be a folder, which a program and the `wandb` of `pip install wandb` are not."""
    earlier: set[str] = set()
    for typed in _WORD.findall(_UNKNOWN_FOLDER.sub(".", _IGNORED.sub(" ", text))):
        if typed in "\n;&|":
            earlier.clear()
            continue
        for word in {whole := re.sub(r"""\\(.)|['"]""", r"\1", typed), *_PIECE.findall(whole)} - {""}:
            yield word, "/" in word or (bool(earlier) and (word == "." or "install" not in earlier))
        earlier.add(typed)


class _Selection:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._by_path = tree, {entry.path: entry for entry in tree.entries}
        self._names_in: defaultdict[str, list[str]] = defaultdict(list)
        for entry in tree.entries:
            self._names_in[posixpath.dirname(entry.path)].append(posixpath.basename(entry.path))
        self._chosen: set[str] = set()  # a folder stands for all that is in it
        self._unread: list[Entry] = []
        self._comparisons = 0

    def add(self, word: str, start: str, *, may_be_folder: bool) -> None:
        paths = list(self._matches(word, start))
        while paths:
            path = paths.pop()
            entry = self._by_path.get(path)  # the top has none
            if path in self._chosen or not (may_be_folder or (entry and entry.kind != "folder")):
                continue
            self._chosen.add(path)
            if entry and entry.kind == "link":
                paths += self._matches(entry.target, posixpath.dirname(path))
            elif entry and entry.kind == "file" and path.endswith(_LISTS_OTHERS):
                self._unread.append(entry)

    def texts(self) -> Iterator[tuple[str, str]]:
        """Of the chosen files that may name others, also those that are chosen meanwhile, each with its folder."""
        left = _MAX_READ
        while self._unread:
            self._unread.sort(key=lambda entry: (-entry.size, entry.path))  # so that every executor stops alike
            if (left := left - (entry := self._unread.pop()).size) < 0:
                return
            text = b"".join(self._tree.content_of(entry)).decode("utf-8-sig", errors="surrogateescape")
            yield posixpath.dirname(entry.path), text.replace("\r\n", "\n")

    def entries(self) -> list[Entry]:
        whole, holders = set(self._chosen), set()
        for entry in self._tree.entries:  # a parent comes first
            if posixpath.dirname(entry.path) in whole:
                whole.add(entry.path)
        for path in self._chosen:
            while path := posixpath.dirname(path):
                holders.add(path)
        return [entry for entry in self._tree.entries if entry.path in whole or entry.path in holders]

    def _matches(self, word: str, start: str) -> Iterable[str]:
        _, top, *parts = posixpath.normpath(posixpath.join("/src", start, word)).split("/")
        paths = [""] if top == "src" else []
        for part in parts:
            paths = [posixpath.join(path, name) for path in paths for name in self._names_like(part, path)]
        return paths

    def _names_like(self, part: str, folder: str) -> list[str]:
        if posixpath.join(folder, part) in self._by_path:
            return [part]
        if not re.search(r"[*?[]", part):
            return []
        self._comparisons += len(names := self._names_in[folder]) + 100  # to compile it costs about as much
        if self._comparisons > _MAX_COMPARISONS:
            raise JobOver("its setup has too many patterns for a project of this size; name files or folders instead")
        return [name for name in fnmatch.filter(names, part) if part.startswith(".") or not name.startswith(".")]
