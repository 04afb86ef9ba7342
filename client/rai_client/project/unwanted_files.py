"""Tells of files that are sent though the user may not mean them to be: a .env, and what git ignores."""

from __future__ import annotations

import stat
from collections import Counter
from pathlib import Path

from rai_client import formatting
from rai_client.cache import name_for, recall, remember
from rai_client.project.raiignore import INCLUDE_GITIGNORE, includes_gitignore, raiignores_in
from rai_client.project.scanner import Item, is_always_sent, some_of
from rai_client.reporter import SILENT, Reporter
from rai_client.textfile import read_text

_GROWTH = 10 << 20  # of a project, after which the notice is given again


def tell_of_unwanted(project: Path, items: list[Item], reporter: Reporter) -> None:
    if reporter is SILENT:  # which would use up the one notice
        return
    lines = "\n".join(map(read_text, raiignores_in(project)))
    secrets = [item.name for item in items if item.size and item.name.rpartition("/")[2] in (".env", ".env.local")]
    if secrets := [name for name in secrets if not {f"!{name}", f"!/{name}"} & set(lines.split())]:
        reporter.warn(
            f"{some_of(secrets, 3)} is sent with the project, and may hold passwords. "
            f"Add the line {secrets[0]} to .raiignore to leave it out, or !{secrets[0]} if the job needs it."
        )
    if not includes_gitignore(lines):
        _tell_once_of_ignored(project, items, reporter)


def _tell_once_of_ignored(project: Path, items: list[Item], reporter: Reporter) -> None:
    """Reading git's rules takes time, so that is not done again for a project that is much as it was."""
    key, size = name_for("gitignore", project), sum(item.size for item in items)
    last = recall(key)
    if last and size < 2 * last["size"] + _GROWTH and (last["told"] or last["entries"] == len(items)):
        return
    sizes = _ignored_by_git(project, items)
    if sizes:
        most = some_of([name for name, _ in sizes.most_common()], 3)
        reporter.say(
            f"Sending {formatting.size(sum(sizes.values()))} that git ignores: {most}. "
            f"To leave that out, add the line `{INCLUDE_GITIGNORE}` to .raiignore."
        )
    remember(key, {"size": size, "entries": len(items), "told": bool(sizes)})


def _ignored_by_git(project: Path, items: list[Item]) -> Counter[str]:
    """The bytes in each ignored file or folder that lies in no other such folder."""
    from rai_client.project.gitignore import GitRules

    rules, sizes = {"": GitRules.of(project)}, Counter[str]()
    ignored_as: dict[str, str] = {}
    for item in items:  # a folder comes before what it holds
        above, is_folder = item.name.rpartition("/")[0], stat.S_ISDIR(item.status.st_mode)
        if above in ignored_as:
            ignored_as[item.name] = ignored_as[above]
        elif rules[above].ignores(item.path, is_folder) and not is_always_sent(item.name):
            ignored_as[item.name] = item.name + "/" * is_folder
        elif is_folder:
            rules[item.name] = rules[above].inside(item.path)
        if item.name in ignored_as and not is_folder:
            sizes[ignored_as[item.name]] += item.size
    return sizes
