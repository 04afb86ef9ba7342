"""What a grader or a student's program has written, as text that is safe in a page and on a terminal. No I/O.

HTML is reduced to its words, and Markdown stays as it was typed.
"""

import re
from html.parser import HTMLParser

from rai_shared.models.reports import TextFormat

_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]")
_BLOCKS = {"br", "div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "ol", "p", "pre", "table", "tr", "ul"}
_UNREAD = {"script", "style"}


def plain_text(text: str, text_format: TextFormat = "text") -> str:
    """Whatever is invisible or moves a cursor is written as an escape, since it may be why a test has failed."""
    if text_format == "ansi":
        text = _COLOUR.sub("", text)
    elif text_format in ("html", "simple_format"):
        text = _Words.of(text)
    return "\n".join(map(_printable, text.replace("\r\n", "\n").rstrip("\n").split("\n")))


def plain_line(text: str, text_format: TextFormat = "text") -> str:
    return " ".join(plain_text(text, text_format).split())


def _printable(line: str) -> str:
    if line.isprintable():
        return line
    return "".join(each if each.isprintable() or each == "\t" else ascii(each)[1:-1] for each in line)


class _Words(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._is_unread = False

    @classmethod
    def of(cls, markup: str) -> str:
        parser = cls()
        try:
            parser.feed(markup)
            parser.close()
        except AssertionError:  # how some Pythons refuse a malformed `<![`
            return markup
        lines = "".join(parser._parts).replace("\xa0", " ").split("\n")
        return "\n".join(line.rstrip() for line in lines if line.strip())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_unread = tag in _UNREAD
        self._parts.append("\n" * (tag in _BLOCKS) + "- " * (tag == "li"))

    def handle_endtag(self, tag: str) -> None:
        self._is_unread = False
        self._parts.append("\n" if tag in _BLOCKS else "\t" * (tag in ("td", "th")))

    def handle_data(self, data: str) -> None:
        if not self._is_unread:
            self._parts.append(data)
