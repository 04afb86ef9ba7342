"""Lines in the syntax of .gitignore, as regular expressions.

pathspec translates them. Importing it takes a tenth of a short run, so each file's translation is remembered.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from rai_client.cache import name_for, recall, remember
from rai_client.version import __version__


class Pattern(NamedTuple):
    regex: str = ""  # none for a comment or a bad line. It also matches all within a matching folder, by a group
    ignores: bool = False
    mistake: str = ""


def patterns_of(lines: Sequence[str]) -> list[Pattern]:
    """One for each line."""
    key = name_for("patterns", ascii([__version__, *lines]))
    if (patterns := recall(key)) is None:
        remember(key, patterns := list(map(_translated, lines)))
    return [Pattern(*each) for each in patterns]


def _translated(line: str) -> Pattern:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        parsed = GitIgnoreSpecPattern(line)
    except (ValueError, re.error) as error:
        return Pattern(mistake=str(error))
    return Pattern(parsed.regex.pattern, bool(parsed.include)) if parsed.regex else Pattern()
