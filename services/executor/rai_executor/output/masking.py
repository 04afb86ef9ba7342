"""Takes a job's secrets out of its output. No I/O.

What comes out depends on the bytes alone, never on how they were cut or when they came. So a secret that is written
in two parts with a pause between is found, and an adopted job's output, which is read anew, has the length that it had.
"""

import re
from collections.abc import Callable, Iterable

from rai_shared.models.output import Kind
from rai_shared.models.secrets import MASK

_SHORTEST_LINE = 8  # of a secret, that is masked where it stands alone; a shorter one, such as `}`, may be anyone's
_MAX_LINES = 200  # since each is one more pass over the output


class Masker:
    def __init__(self, secrets: Iterable[str], emit: Callable[[Kind, bytes], None]) -> None:
        texts = _ways_to_print([secret.encode() for secret in secrets])
        self._replacers = {stream: [_Replacer(text) for text in texts] for stream in (Kind.STDOUT, Kind.STDERR)}
        self._emit = emit

    def feed(self, kind: Kind, data: bytes, *, is_last: bool = False) -> None:
        for replacer in self._replacers.get(kind, ()):
            data = replacer.feed(data, is_last)
        if data:
            self._emit(kind, data)

    def finish(self) -> None:
        for stream in self._replacers:
            self.feed(stream, b"", is_last=True)


class _Replacer:
    """Of one text in one stream. It holds back only an end that may be the start of that text."""

    def __init__(self, text: bytes) -> None:
        self._text, self._held = text, b""

    def feed(self, data: bytes, is_last: bool) -> bytes:
        *before, rest = (self._held + data).split(self._text)
        cut = len(rest) if is_last else self._possible_start_in(rest)
        self._held = rest[cut:]
        return MASK.encode().join([*before, rest[:cut]])

    def _possible_start_in(self, data: bytes) -> int:
        start, view = max(len(data) - len(self._text), -1), memoryview(data)
        while (start := data.find(self._text[0], start + 1)) >= 0:
            if self._text.startswith(view[start:]):
                return start
        return len(data)


def _ways_to_print(secrets: list[bytes]) -> list[bytes]:
    """The longest first, or a secret that holds another would show around that one's mask."""
    whole = {secret.strip() for secret in secrets}
    on_a_terminal = {secret.replace(b"\n", b"\r\n") for secret in whole}
    unquoted = {re.sub(rb"[ \t\n]+", b" ", secret) for secret in whole}  # as `echo $NAME` has it
    lines = {line.strip() for secret in whole for line in secret.splitlines()} - whole
    long_lines = [line for line in _longest_first(lines)[:_MAX_LINES] if len(line) >= _SHORTEST_LINE]
    return _longest_first({*whole, *on_a_terminal, *unquoted, *long_lines} - {b""})


def _longest_first(texts: set[bytes]) -> list[bytes]:
    """In the same order in every process."""
    return sorted(texts, key=lambda text: (-len(text), text))
