"""A user's volumes, by plain HTTP."""

import io

from rai_shared.models.sources import read_manifest
from tests.harness.clients import tar_of


def put(student, name, files):
    """As all that its next version holds."""
    _ask(student, "POST", f"{name}/missing", {"digests": []})
    base = _ask(student, "GET", name).json["version"]
    _ask(student, "POST", f"{name}/versions?base={base}", tar_of(files))


def files_in(student, name):
    files = [each for each in read_manifest(io.BytesIO(_ask(student, "GET", f"{name}/manifest").body)) if each.pack]
    packs = {pack: _ask(student, "GET", f"{name}/packs/{pack}").body for pack in {each.pack for each in files}}
    return {each.path: packs[each.pack][each.offset : each.offset + each.size].decode() for each in files}


def _ask(student, method, path, body=None):
    answer = student.http(method, f"/v1/volumes/{path}", body)
    assert answer.status == 200, answer.body
    return answer
