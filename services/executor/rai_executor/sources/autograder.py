"""A Gradescope autograder's files, as Linux needs them whatever system they were saved and zipped on."""

import asyncio
import codecs
import hashlib
import tempfile
from contextlib import ExitStack
from typing import IO

from rai_executor.archiver_link import ArchiverLink
from rai_executor.sources.pack_cache import PackCache
from rai_executor.sources.tree import Tree, fetch_tree
from rai_shared.models.autograders import RUN_SCRIPT, autograder_in
from rai_shared.models.jobs import Work
from rai_shared.models.sources import Entry
from rai_shared.units import MIB

_LARGEST_SCRIPT = MIB  # a larger one is an installer that carries its archive
_PACK = "scripts"


async def fetch_autograder(work: Work, link: ArchiverLink, cache: PackCache, open_files: ExitStack) -> Tree:
    upload = await fetch_tree(work, link, cache, open_files, "staff-manifest")
    scripts = open_files.enter_context(tempfile.TemporaryFile(dir=cache.folder))  # noqa: SIM115
    return await asyncio.to_thread(repaired, upload, scripts)


def repaired(upload: Tree, scripts: IO[bytes]) -> Tree:
    """Its scripts are written anew to `scripts`, and its programs become executable. It blocks."""
    entries = [_repaired(each, upload, scripts) if each.size else each for each in autograder_in(upload.entries)]
    scripts.flush()
    return Tree(entries, {**upload.packs, _PACK: scripts})


def _repaired(file: Entry, upload: Tree, scripts: IO[bytes]) -> Entry:
    start = b"".join(upload.content_of(file._replace(size=min(file.size, 8)))).removeprefix(codecs.BOM_UTF8)
    if not (start.startswith((b"#!", b"\x7fELF")) or file.path == RUN_SCRIPT or file.path.endswith(".sh")):
        return file
    file = file._replace(mode=file.mode | 0o755)
    if file.size > _LARGEST_SCRIPT or b"\0" in (content := b"".join(upload.content_of(file))):
        return file
    text, offset = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"), scripts.tell()
    return file._replace(size=scripts.write(text), digest=hashlib.sha256(text).hexdigest(), pack=_PACK, offset=offset)
