"""A secret: a value that its owner's jobs find in a variable, and that nobody reads back."""

from typing import Literal

from rai_shared.models.record import Record
from rai_shared.units import KIB

MAX_SECRETS = 100  # of one user
MAX_SECRET_SIZE = 64 * KIB
MAX_SECRETS_OF_A_JOB = 128 * KIB  # together; its output is searched for each
MASK = "***"


class Secret(Record):
    version: Literal[1] = 1
    owner: str
    name: str
    sealed: str  # to its owner
    set_at: float
