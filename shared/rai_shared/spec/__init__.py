"""`rai_build.yml`: from the bytes that a user saved to what they asked for."""

from rai_shared.spec.document import MAX_SPEC_SIZE, SpecError
from rai_shared.spec.keys import Spec
from rai_shared.spec.reader import read_spec

SPEC_NAME = "rai_build.yml"
_SPEC_NAMES = {stem + suffix for stem in ("rai_build", "rai-build", ".rai-build") for suffix in (".yml", ".yaml")}


def is_spec_name(name: str) -> bool:
    """Windows ignores case, and its Notepad adds `.txt` out of sight."""
    return name.lower().removesuffix(".txt") in _SPEC_NAMES


__all__ = ["MAX_SPEC_SIZE", "SPEC_NAME", "Spec", "SpecError", "is_spec_name", "read_spec"]
