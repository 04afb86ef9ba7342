"""The user's keys and the service's address: from the profile file, overridden by RAI_* variables."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from rai_client.errors import Failure
from rai_client.textfile import read_text

_STEMS = (".rai_profile", ".rai_env", ".rai.profile", ".rai.env")
_SUFFIXES = ("", ".txt", ".yml", ".yaml")
PROFILE_NAMES = [stem + suffix for stem in _STEMS for suffix in _SUFFIXES]
_AS_ISSUED = r"""(?a)profile:
  username: \w[\w.-]*
  access_key: (?P<access_key>\w+)
  secret_key: (?P<secret_key>\w+)
  url: (?P<url>https?://[\w.:/-]*[\w/])
(?:  team:
    name: \w[\w .-]*
)?(?:  certificate: \|
(?P<certificate>(?:    [-A-Za-z0-9+/=][-A-Za-z0-9+/= ]*\n)+))?"""


class Profile(NamedTuple):
    path: Path | None
    url: str
    access_key: str
    secret_key: str
    certificate: str = ""  # trusted beside the system's authorities
    allow_http: bool = False
    dockerhub: tuple[str, str] = ("", "")  # a registry's user name and password
    course: str | None = None  # where the user has several, and the service cannot tell which is meant


def home() -> Path:
    return Path(os.environ.get("HOME") or Path.home())


def load_profile() -> Profile:
    path = find_profile()
    fields = _fields_for_a_run(path) if path else {}
    fields |= {name: value for name in Profile._fields if (value := os.environ.get(f"RAI_{name.upper()}"))}
    if not fields.get("url"):
        fields |= {name: value for name, value in built_in_address().items() if not fields.get(name)}
    return profile_of(path, fields)._replace(course=os.environ.get("RAI_COURSE", "").strip() or None)


def profile_of(path: Path | None, fields: dict[str, Any]) -> Profile:
    def value(name: str) -> str:
        return str(fields.get(name) or "").strip()

    for name in ("access_key", "secret_key", "url"):
        if not value(name):
            lack = f"{path} has no `{name}:` line" if path else f"There is no {home() / _STEMS[0]}"
            raise Failure(
                f"{lack}. Save the profile that you were given there, run `rai login`, or set RAI_{name.upper()}."
            )
    allow_http = value("allow_http").lower() in ("1", "true", "yes")
    return Profile(
        path,
        value("url"),
        value("access_key"),
        value("secret_key"),
        value("certificate"),
        allow_http,
        _login_in(fields),
    )


def built_in_address() -> dict[str, Any]:
    """The `url`, and any `certificate`, of the gateway that served this rai.pyz or wheel."""
    import json
    import pkgutil

    try:
        return dict(json.loads(pkgutil.get_data("rai_client", "address.json") or "{}"))
    except OSError:
        return {}


def read_profile(path: Path) -> dict[str, Any]:
    """The keys of the `profile:` section, in lower case. No message quotes the file, which holds a secret."""
    return _fields_in(read_text(path), path)


def _fields_for_a_run(path: Path) -> dict[str, Any]:
    """Most profiles are as the service wrote them, and importing YAML takes a tenth of a short run."""
    text = read_text(path)
    if issued := re.fullmatch(_AS_ISSUED, text.replace("\r\n", "\n")):
        return {name: re.sub("(?m)^    ", "", value) for name, value in issued.groupdict("").items()}
    return _fields_in(text, path)


def _fields_in(text: str, path: Path) -> dict[str, Any]:
    import yaml

    # As it comes when pasted from an e-mail or a chat. A tab lines up with the keys that are indented by spaces.
    text = re.sub("(?m)^```.*", "", text.replace("\u00a0", " "))
    indented = re.search(r"(?m)^( +)(?:username|access_key|secret_key|url)\b", text)
    text = text.expandtabs(len(indented[1]) if indented else 2)
    # `secret_key:abc`, and the `RAI_SECRET_KEY=abc` of the oldest profiles
    text = re.sub(
        r"(?m)^( *)(?:export +)?([A-Za-z_]+)(?: *:(?=[^\s/])|(?<=_KEY) *= *|(?<=_URL) *= *|(?<=_NAME) *= *)",
        r"\1\2: ",
        text,
    )
    try:
        document = yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise Failure(
            f"{path}{line}: this is not valid YAML. Under `profile:`, indent each `name: value` alike."
        ) from None
    if not isinstance(document, dict):
        raise Failure(f"{path} must hold `profile:`, and under it lines such as `access_key: ...`.")
    fields = _normal(document)
    return fields | _normal(fields["profile"]) if isinstance(fields.get("profile"), dict) else fields


def _login_in(fields: dict[str, Any]) -> tuple[str, str]:
    section = _normal(fields["dockerhub"]) if isinstance(fields.get("dockerhub"), dict) else {}
    return str(section.get("username", "")), str(section.get("password", ""))


def _normal(section: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("[- ]", "_", key.lower()).removeprefix("rai_"): value for key, value in section.items()}


def find_profile() -> Path | None:
    if named := os.environ.get("RAI_PROFILE"):
        if not os.path.exists(os.path.expanduser(named)):
            raise Failure(f"RAI_PROFILE names {named}, which does not exist.")
        return Path(named).expanduser()
    for folder in (home(), *map(Path, filter(None, [os.environ.get("USERPROFILE")]))):
        if (folder / _STEMS[0]).is_file():
            return folder / _STEMS[0]
        present = {path.name.lower(): path for path in folder.glob(".[Rr][Aa][Ii]*") if path.is_file()}
        if name := next((name for name in PROFILE_NAMES if name in present), None):
            return present[name]
    return None
