"""The client as a wheel for pip. Its libraries lie inside it, so it needs no registry and suits any environment."""

import base64
import functools
import hashlib
import re

from rai_admin.bootstrap.client_file import LIBRARIES, address_file, extended, licenses, sources_of
from rai_client.version import __version__

WHEEL_NAME = f"rai_client-{__version__}-py3-none-any.whl"

_INFO = f"rai_client-{__version__}.dist-info"
_DESCRIPTION = {
    "METADATA": f"""\
Metadata-Version: 2.1
Name: rai-client
Version: {__version__}
Summary: The client of RAI, a remote job service: a Python library and the rai command
Requires-Python: >=3.9
""",
    "WHEEL": "Wheel-Version: 1.0\nGenerator: raid\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "entry_points.txt": "[console_scripts]\nrai = rai_client.cli:main\n",
}
_IMPORT = re.compile(rf"^(\s*)(from|import) ({'|'.join(LIBRARIES)})\b".encode(), re.MULTILINE)


def wheel_for(url: str, certificate: str | None = None) -> bytes:
    start, record = unfinished_wheel()
    address = address_file(url, certificate)
    return extended(start, address | {f"{_INFO}/RECORD": f"{record}{_record_of(address)}{_INFO}/RECORD,,\n".encode()})


@functools.cache
def unfinished_wheel() -> tuple[bytes, str]:
    """All that does not depend on the address, and its lines of RECORD."""
    sources = sources_of("rai_client")
    for library in LIBRARIES:
        sources |= {f"rai_client/_vendor/{name}": content for name, content in sources_of(library).items()}
    entries = {name: _with_vendored_imports(text) if name.endswith(".py") else text for name, text in sources.items()}
    entries |= {"rai_client/_vendor/__init__.py": b"", "rai_client/py.typed": b""}
    entries |= {
        f"{_INFO}/{name}": text.encode() for name, text in (_DESCRIPTION | {"LICENSES.txt": licenses()}).items()
    }
    return extended(b"", entries), _record_of(entries)


def _with_vendored_imports(source: bytes) -> bytes:
    """The user's environment may hold the same libraries, in versions that we cannot use and must not replace."""
    forms = {b"from": rb"\1from rai_client._vendor.\3", b"import": rb"\1from rai_client._vendor import \3"}
    return _IMPORT.sub(lambda found: found.expand(forms[found[2]]), source)


def _record_of(entries: dict[str, bytes]) -> str:
    def digest(content: bytes) -> str:
        return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")

    return "".join(f"{name},sha256={digest(content)},{len(content)}\n" for name, content in entries.items())
