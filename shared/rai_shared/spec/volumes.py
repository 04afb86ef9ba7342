"""Reads a spec's `volumes`. An unknown key is an error here: a misspelt `write` would lose a job's results."""

import re

import yaml

from rai_shared.models.users import NAME_PATTERN
from rai_shared.models.volumes import MAX_MOUNTS, VOLUME_NAME, VOLUME_NAME_RULE, VolumeMount
from rai_shared.mount_paths import checked_mount_paths
from rai_shared.spec.document import Document
from rai_shared.spec.keys import switch

_FORMS = "write `NAME: /data/images`, or `NAME: {path: /data/images, write: true}`"


def volumes_in(document: Document, node: yaml.Node) -> tuple[VolumeMount, ...]:
    if not isinstance(node, yaml.MappingNode):
        raise document.error(node, f"`volumes` takes a line for each, with no dash: {_FORMS}")
    if len(node.value) > MAX_MOUNTS:
        raise document.error(node, f"a job may have {MAX_MOUNTS} volumes; put the files of several into one")
    mounts: list[VolumeMount] = []
    for key, value in node.value:
        try:
            mounts.append(_mount(_word(key), value, mounts))
        except ValueError as error:
            raise document.error(key, f"volumes: {error}") from None
    return tuple(mounts)


def _mount(title: str, node: yaml.Node, earlier: list[VolumeMount]) -> VolumeMount:
    if not re.fullmatch(f"({NAME_PATTERN}/)?{VOLUME_NAME}", title):
        raise ValueError(f"{title[:80]!r} is no volume's name; use {VOLUME_NAME_RULE}, or OWNER/NAME")
    if any(each.title == title for each in earlier):
        raise ValueError(f"{title} is named twice; remove one")
    is_long_form = isinstance(node, yaml.MappingNode)
    given = {_word(key).lower(): _word(value) for key, value in node.value} if is_long_form else {"path": _word(node)}
    if unknown := given.keys() - {"path", "write"}:
        raise ValueError(f"{min(unknown)[:80]!r} is neither `path` nor `write`; {_FORMS}")
    if not given.get("path"):
        raise ValueError(f"{title} has no path; {_FORMS}")
    *_, path = checked_mount_paths([*(each.path for each in earlier), given["path"]])
    owner, _, name = title.rpartition("/")
    return VolumeMount(owner=owner, name=name, path=path, write=switch(given.get("write", "false")))


def _word(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise ValueError(_FORMS)
    return str(node.value).strip()
