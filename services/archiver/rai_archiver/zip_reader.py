"""Single files out of a job's zip, which is read where it lies."""

import asyncio
import contextlib
import stat
import zipfile
from collections.abc import AsyncGenerator, AsyncIterator
from itertools import zip_longest

from rai_archiver.sources.archive_reader import Metered
from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.errors import Refusal
from rai_shared.units import KIB, MIB

_MAX_LISTING = 2 * MIB  # of the zip's directory, which is read whole; some 20,000 files
_MOST_TARGETS = 50  # each is a read of its own, which on S3 is a request
_LONGEST_TARGET = 4 * KIB


@contextlib.asynccontextmanager
async def opened_zip(blobs: Blobs, key: str, max_listing: int = _MAX_LISTING) -> AsyncIterator[zipfile.ZipFile]:
    def open_it() -> zipfile.ZipFile:
        metered = Metered(blobs.open(key), max_listing)
        archive = zipfile.ZipFile(metered)
        metered.budget = float("inf")
        return archive

    try:
        archive = await asyncio.to_thread(open_it)
    except MissingBlob:
        raise Refusal(410, "The job's zip is no longer kept. Run the job again.") from None
    except ValueError:
        raise Refusal(413, "The job has left too many files to list. Download its zip.") from None
    with archive:
        yield archive


def files_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [info for info in archive.infolist() if stat.S_ISREG(info.external_attr >> 16)]


async def links_in(archive: zipfile.ZipFile) -> list[tuple[str, str | None]]:
    """Each symbolic link's name, nearest the top first, and for the first ones where it leads."""
    links = [info for info in archive.infolist() if stat.S_ISLNK(info.external_attr >> 16)]
    links.sort(key=lambda info: info.filename.count("/"))

    def target_of(link: zipfile.ZipInfo) -> str:
        with archive.open(link) as member:
            return member.read(_LONGEST_TARGET).decode(errors="replace")

    targets = await asyncio.to_thread(lambda: list(map(target_of, links[:_MOST_TARGETS])))
    return list(zip_longest((link.filename for link in links), targets))


async def content_of(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> AsyncGenerator[bytes, None]:
    with await asyncio.to_thread(archive.open, info) as member:
        while block := await asyncio.to_thread(member.read, MIB):
            yield block
