"""`rai_build.yml`: from the bytes that a user saved to what they asked for."""

import re

from rai_shared.spec.document import MAX_SPEC_SIZE, SpecError
from rai_shared.spec.keys import PLAIN_PASSWORD, Spec
from rai_shared.spec.reader import read_spec

SPEC_NAME = "rai_build.yml"
_SPEC_NAMES = {stem + suffix for stem in ("rai_build", "rai-build", ".rai-build") for suffix in (".yml", ".yaml")}
_PLAIN_PASSWORD = re.compile(
    rb"""(?:^|[{,]) *["']?password["']? *: *+["']?+(?!==RAI1==|==AES32==)[^\s"'#>|]""", re.IGNORECASE | re.MULTILINE
)


def is_spec_name(name: str) -> bool:
    """Windows ignores case, and its Notepad adds `.txt` out of sight."""
    return name.lower().removesuffix(".txt") in _SPEC_NAMES


def refuse_plain_password(name: str, content: bytes) -> None:
    """Before a source is stored. It looks at the text, so that no other error in the spec can hide the password."""
    text = content.replace(b"\0", b"")  # of UTF-16
    credentials = re.search(rb"credentials[\"']?\s*:", text, re.IGNORECASE)
    if credentials and (plain := _PLAIN_PASSWORD.search(text, credentials.end())):
        raise SpecError(name, text.count(b"\n", 0, plain.end()) + 1, PLAIN_PASSWORD)


__all__ = ["MAX_SPEC_SIZE", "SPEC_NAME", "Spec", "SpecError", "is_spec_name", "read_spec", "refuse_plain_password"]
