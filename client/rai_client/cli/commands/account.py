"""`rai login` and `rai encrypt`, which ask for secrets."""

from __future__ import annotations

import getpass
import os
import socket
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import yaml

from rai_client.api.client import Client
from rai_client.api.key_request import KeyRequest
from rai_client.cli.browser import open_in_browser
from rai_client.cli.console import GREEN, Console
from rai_client.cli.handlers import with_client
from rai_client.errors import Failure
from rai_client.profile import PROFILE_NAMES, Profile, built_in_address, find_profile, home, profile_of, read_profile

_MAX_ANSWER = 2000


def login(arguments: Namespace, console: Console) -> int:
    """Saves the address and the keys once the service has accepted them."""
    path = Path(os.environ.get("RAI_PROFILE") or home() / PROFILE_NAMES[0]).expanduser()
    fields = _earlier_fields(console)
    known = fields if fields.get("url") else built_in_address() | fields
    url = os.environ.get("RAI_URL") or known.get("url") or ""
    url = url if url and arguments.sso else _ask("Address", url)
    url = (url if "://" in url else f"https://{url}").rstrip("/")
    if url == str(known.get("url")).rstrip("/"):
        fields = known
    else:  # the trust that was given to another address is not passed on
        fields = {name: value for name, value in fields.items() if name not in ("certificate", "allow_http")}
    fields["url"] = url
    if allow_http := os.environ.get("RAI_ALLOW_HTTP"):
        fields["allow_http"] = allow_http
    if arguments.sso:
        fields |= _approved_keys(profile_of(path, fields | {"access_key": "none", "secret_key": "none"}), console)
    else:
        fields |= {"access_key": _ask("Access key"), "secret_key": _ask("Secret key", hidden=True)}

    with Client(profile_of(path, fields), console) as client:
        fields["username"] = client.whoami()["username"]
    _save(path.resolve(), fields)
    console.say(f"You are {fields['username']}. Your profile is saved in {path}.", GREEN)
    for name in ("url", "access_key", "secret_key"):
        if (os.environ.get(f"RAI_{name.upper()}") or fields[name]).rstrip("/") != fields[name]:
            console.warn(f"RAI_{name.upper()} is set, and wins over the profile")
    return 0


@with_client
def encrypt(client: Client, arguments: Namespace, console: Console) -> int:
    text = arguments.text or (
        getpass.getpass("Password to encrypt: ") if sys.stdin.isatty() else sys.stdin.read().rstrip("\r\n")
    )
    if not text:
        raise Failure("There is nothing to encrypt. Type the password at the prompt, or pipe it in.")
    print(client.seal(text))
    return 0


def _approved_keys(keyless: Profile, console: Console) -> dict[str, str]:
    with Client(keyless, console) as client:
        request = KeyRequest(client.transport, socket.gethostname())
        console.say(f"Sign in at {request.url} and enter this code. Any browser will do.")
        print(request.code, flush=True)
        open_in_browser(request.url)
        return request.wait()


def _earlier_fields(console: Console) -> dict[str, Any]:
    """So that a new key does not cost the user their `dockerhub` section."""
    try:
        path = find_profile()
    except Failure:  # RAI_PROFILE names the file that is about to be written
        return {}
    try:
        return {name: value for name, value in (read_profile(path) if path else {}).items() if name != "profile"}
    except Failure:
        console.warn(f"{path} cannot be read as a profile, so nothing in it will be kept")
        return {}


def _ask(what: str, default: str = "", *, hidden: bool = False) -> str:
    if hidden and sys.stdin.isatty():
        try:
            answer = getpass.getpass(f"{what} (not shown): ")
        except EOFError:
            answer = ""
    else:
        if sys.stdin.isatty():
            print(f"{what} [{default}]: " if default else f"{what}: ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.buffer.readline(_MAX_ANSWER).decode("utf-8-sig", "replace")
    if not (answer := answer.strip() or default):
        raise Failure(f"No {what.lower()} was given, and nothing was saved. The service's operator can tell you yours.")
    return str(answer)


def _save(path: Path, fields: dict[str, Any]) -> None:
    """By way of a draft, which has mode 600 before it holds a key."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            yaml.safe_dump({"profile": fields}, file, sort_keys=False, allow_unicode=True)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
