"""`rai volume`."""

from __future__ import annotations

from argparse import Namespace

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.volumes import title_of
from rai_client.cli.console import Console
from rai_client.cli.handlers import print_answer, with_client


@with_client
def put(client: Client, arguments: Namespace, console: Console) -> int:
    client.put_volume(arguments.volume, arguments.folder)
    return 0


@with_client
def get(client: Client, arguments: Namespace, console: Console) -> int:
    client.get_volume(arguments.volume, arguments.folder, version=arguments.version)
    return 0


@with_client
def show(client: Client, arguments: Namespace, console: Console) -> int:
    if arguments.volume:
        volume = client.volume(arguments.volume).describe()
        return print_answer(arguments, volume, _history_text(volume))
    volumes = client.volumes()
    table = formatting.table(("VOLUME", "VERSION", "SIZE", "ENTRIES", "SAVED", "ACCESS"), map(_row, volumes))
    none = "You have no volumes yet. `rai volume put NAME DIR` makes one."
    return print_answer(arguments, volumes, table if volumes else none)


@with_client
def share(client: Client, arguments: Namespace, console: Console) -> int:
    volume = client.volume(arguments.volume)
    grantee = {"user": arguments.user or arguments.named_user, "team": arguments.team, "course": arguments.course}
    record = volume.unshare(**grantee) if arguments.revoke else volume.share(**grantee, write=arguments.write)
    return print_answer(arguments, record, f"{title_of(record)} is shared with {_shares_text(record) or 'nobody'}.")


@with_client
def remove(client: Client, arguments: Namespace, console: Console) -> int:
    record = client.volume(arguments.volume).remove()
    return print_answer(arguments, record, f"Removed {title_of(record)} ({_size_text(record)}), with all its versions.")


def _row(volume: Json) -> tuple[object, ...]:
    shares, right = _shares_text(volume), "write" if volume["write"] else "read"
    saved = formatting.local_time(volume["saved_at"])
    access = f"{right}; shared with {formatting.shortened(shares, 60)}" if shares else right
    return title_of(volume), volume["version"], _size_text(volume), f"{volume['files']:,}", saved, access


def _history_text(volume: Json) -> str:
    facts = {"volume": title_of(volume), "size": _size_text(volume), "shared with": _shares_text(volume)}
    rows = [
        (
            version["number"],
            formatting.size(version["size"]),
            f"{version['files']:,}",
            formatting.local_time(version["saved_at"]),
            version["saved_by"] + (f", by job {version['job']}" if version["job"] else ""),
            formatting.local_time(version["kept_until"]) if version["kept_until"] else "",
        )
        for version in volume["versions"]
    ]
    table = formatting.table(("VERSION", "SIZE", "ENTRIES", "SAVED", "BY", "KEPT UNTIL"), rows)
    return f"{formatting.facts(facts)}\n\n{table if rows else 'Nothing has been saved to it yet.'}"


def _size_text(volume: Json) -> str:
    unfinished = f" + {formatting.size(volume['unfinished'])} unfinished" if volume["unfinished"] else ""
    return formatting.size(volume["size"]) + unfinished


def _shares_text(volume: Json) -> str:
    return ", ".join(f"{_grantee_of(each)} ({'write' if each['write'] else 'read'})" for each in volume["shares"])


def _grantee_of(share: Json) -> str:
    if share["kind"] == "user":
        return str(share["grantee"])
    in_course = "" if share.get("course") in (None, "default") else f" in {share['course']}"
    return f"{share['kind']} {share['grantee']}{in_course}"
