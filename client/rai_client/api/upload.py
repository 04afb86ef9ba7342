"""Sends a tree, leaving out the files that the service holds from this user's earlier uploads."""

from __future__ import annotations

from collections.abc import Mapping

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.transport import Transport
from rai_client.errors import Refused
from rai_client.project import scanner
from rai_client.project.folder import Project
from rai_client.project.scanner import Item
from rai_client.project.tarball import packed

_SILENCE = 600  # the service repacks a large upload before it answers
_SENT_WHOLE = 256 << 10  # below this size, asking takes longer than sending


def send_project(transport: Transport, project: Project, items: list[Item], limits: Json) -> str:
    return send_tree(transport, items, limits, name=project.folder.name, origin=str(project.folder))


def send_tree(transport: Transport, items: list[Item], limits: Json, *, name: str, origin: str) -> str:
    """Returns the source's id. `origin` tells this tree from others that the user sends."""
    check_size(items, limits)
    total = sum(item.size for item in items)
    held = _held(transport, items, origin) if total >= _SENT_WHOLE else {}
    try:
        source = _send(transport, items, held, limits)
    except Refused as refusal:
        if refusal.status != 409 or not held:
            raise
        source = _send(transport, items, held := {}, limits)
    amount = f"{len(items):,} {'entry' if len(items) == 1 else 'entries'}, {formatting.size(total)}"
    new = f"; {formatting.size(sum(item.size for item in items if item.name not in held))} new" if held else ""
    transport.reporter.say(f"Uploaded {name} ({amount}{new}).")
    return str(source["id"])


def check_size(items: list[Item], limits: Json) -> None:
    if sum(item.size for item in items) > (most := min(limits["max_unpacked"], limits["max_disk"])):
        raise scanner.too_large(items, most)


def _held(transport: Transport, items: list[Item], origin: str) -> dict[str, str]:
    from rai_client.project.digests import digests_of

    files = (item for item in items if item.size and not scanner.is_spec_name(item.name))
    digests = digests_of(files, origin, transport.reporter)
    answer = transport.post("/v1/sources/missing", {"digests": list(set(digests.values()))}, silence=_SILENCE)
    missing = set(answer["missing"])
    return {name: digest for name, digest in digests.items() if digest not in missing}


def _send(transport: Transport, items: list[Item], held: Mapping[str, str], limits: Json) -> Json:
    total = sum(item.size for item in items if item.name not in held)
    if total + 512 * len(items) > (room := limits["max_upload"]):  # only packing it tells whether it fits
        for block in packed(items, lambda _: None, held):
            if (room := room - len(block)) < 0:
                raise scanner.too_large(items, limits["max_upload"])
    return transport.call(
        "POST",
        "/v1/sources",
        body=lambda: packed(items, lambda done: transport.reporter.transfer("Uploading", done, total), held),
        headers={"Content-Type": "application/gzip"},
        silence=_SILENCE,
    )
