"""Files that people type."""

import json
from pathlib import Path
from typing import IO

from rai_client.errors import Failure

_MAX_SIZE = 1 << 20


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        return text_from(file, str(path))


def text_from(file: IO[bytes], name: str) -> str:
    """UTF-8 or UTF-16, with or without the mark that Windows puts first."""
    content = file.read(_MAX_SIZE + 1)
    if len(content) > _MAX_SIZE:
        raise Failure(f"{name} is larger than 1MiB. Is it the right file?")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Failure(f"{name}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
