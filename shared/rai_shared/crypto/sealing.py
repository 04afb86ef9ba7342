"""Secrets and registry passwords, at rest and in transit: sealed to one user of this service, or to one executor."""

import base64

from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox
from nacl.secret import Aead

SEALED = "==RAI1=="


def seal_for_user(key: bytes, user: str, value: str) -> str:
    return SEALED + base64.urlsafe_b64encode(Aead(key).encrypt(value.encode(), user.encode())).decode()


def open_for_user(key: bytes, user: str, sealed: str) -> str | None:
    """None if it was sealed by another service or for another user."""
    try:
        return Aead(key).decrypt(base64.urlsafe_b64decode(sealed.removeprefix(SEALED)), user.encode()).decode()
    except (CryptoError, ValueError):
        return None


def seal_for_executor(public_key: str, value: str) -> str:
    return SealedBox(PublicKey(bytes.fromhex(public_key))).encrypt(value.encode()).hex()


class ExecutorKey:
    """Made at each start and never written down."""

    def __init__(self) -> None:
        self._key = PrivateKey.generate()
        self.public = bytes(self._key.public_key).hex()

    def open(self, sealed: str) -> str:
        return SealedBox(self._key).decrypt(bytes.fromhex(sealed)).decode()
