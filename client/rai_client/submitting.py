"""From a folder to an accepted job."""

from __future__ import annotations

import json
import os
from argparse import Namespace
from pathlib import Path

from rai_client import project, tables
from rai_client.credentials import credentials_for
from rai_client.errors import Failure
from rai_client.packing import packed
from rai_client.recall import last_output_in
from rai_client.service import Json, Service
from rai_client.textfile import read_text

_UPLOAD_SILENCE = 600  # the service repacks a large upload before it answers


def folder_of(arguments: Namespace) -> Path:
    folder = Path(arguments.path).expanduser().resolve()
    if not folder.is_dir():
        raise Failure(f"{arguments.path} is not a folder. Give -p the folder that holds rai_build.yml.")
    return folder


def spec_of(arguments: Namespace) -> tuple[str, str]:
    """The spec's name and text."""
    folder = folder_of(arguments)
    if not arguments.spec:
        path = project.find_spec(folder)
    elif not (path := Path(arguments.spec).expanduser()).exists() and (folder / path).exists():
        path = folder / path
    return os.fsencode(path.name).decode(errors="replace"), read_text(path)


def check(service: Service, spec: tuple[str, str], arguments: Namespace, *, strict: bool) -> Json:
    query = {"spec_name": spec[0], "strict": strict, "architecture": arguments.arch, "queue": arguments.queue}
    return service.call("POST", "/v1/check", query=query, body=spec[1].encode(), headers={"Content-Type": "text/plain"})


def upload(service: Service, arguments: Namespace, limits: Json) -> str:
    folder, console = folder_of(arguments), service.console
    private = [arguments.output, last_output_in(folder), service.profile.path]
    items = project.scan(folder, [Path(path).resolve() for path in private if path], limits["max_files"], console)
    total = sum(item.size for item in items)
    _refuse_if_too_large(items, total, limits)
    source = service.call(
        "POST",
        "/v1/sources",
        body=lambda: packed(items, lambda done: console.transfer("Uploading", done, total)),
        headers={"Content-Type": "application/gzip"},
        silence=_UPLOAD_SILENCE,
    )
    console.say(
        f"Uploaded {folder.name} ({len(items):,} {'entry' if len(items) == 1 else 'entries'}, {tables.size(total)})."
    )
    return str(source["id"])


def submit(service: Service, source: str, spec: tuple[str, str], arguments: Namespace, *, terminal: bool) -> Json:
    request = {
        "source": source,
        "spec_name": spec[0],
        "spec": spec[1],
        "keep_going": arguments.keep_going,
        "terminal": terminal,
        "architecture": arguments.arch,
        "queue": arguments.queue,
        "credentials": credentials_for(service.profile, spec[1], arguments.secret),
    }
    headers = {"Content-Type": "application/json", "Idempotency-Key": os.urandom(16).hex()}
    return service.call("POST", "/v1/jobs", body=json.dumps(request).encode(), headers=headers)


def _refuse_if_too_large(items: list[project.Item], total: int, limits: Json) -> None:
    if total > (most := min(limits["max_unpacked"], limits["max_disk"])):
        raise project.too_large(items, most)
    if total + 512 * len(items) > (room := limits["max_upload"]):  # only packing it tells whether it fits
        for block in packed(items, lambda _: None):
            if (room := room - len(block)) < 0:
                raise project.too_large(items, limits["max_upload"])
