"""Large, immutable bytes, in a folder or on any S3 service."""

import asyncio
import contextlib
import io
import itertools
import os
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from pathlib import Path
from typing import IO, Any, Self

from obstore.exceptions import BaseError, NotFoundError
from obstore.store import LocalStore, S3Store

from rai_shared.errors import Unavailable
from rai_shared.units import KIB, MIB


class MissingBlob(Exception):
    """It was never written, or it has been deleted."""


class Blobs:
    def __init__(self, backend: LocalStore | S3Store, folder: Path | None = None) -> None:
        self._backend = backend
        self._folder = folder

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        return cls(LocalStore(folder, mkdir=True), folder)

    @classmethod
    def on_s3(cls, url: str, *, endpoint: str | None, region: str | None, keys: tuple[str, str] | None) -> Self:
        """Without keys, the usual AWS variables and the machine's role apply."""
        config: dict[str, Any] = {"endpoint": endpoint, "region": region}
        if keys:
            config["access_key_id"], config["secret_access_key"] = keys
        return cls(
            S3Store.from_url(
                url,
                # The default timeout covers a whole body, however large.
                client_options={"allow_http": True, "timeout": "24h", "read_timeout": "60s"},
                retry_config={"max_retries": 3},
                **{name: value for name, value in config.items() if value},
            )
        )

    async def put(self, key: str, content: IO[bytes] | AsyncIterable[bytes]) -> None:
        """Returns once the blob is durable. Readers see all of it or none."""
        with _translated_errors():
            await self._backend.put_async(key, content, max_concurrency=2)  # each part in flight holds 5 MiB
            if self._folder:
                await asyncio.to_thread(_flush_to_disk, self._folder / key)

    async def size(self, key: str) -> int:
        with _translated_errors():
            return (await self._backend.head_async(key))["size"]

    async def read(self, key: str, start: int = 0, end: int | None = None) -> AsyncIterator[bytes]:
        with _translated_errors():
            result = await self._backend.get_async(key, options={"range": (start, end)} if end else {})
            async for block in result.stream(min_chunk_size=MIB):
                yield bytes(block)

    def open(self, key: str) -> IO[bytes]:
        """For reading at any offset. Its calls block."""
        return io.BufferedReader(_Ranges(self._backend, key), 256 * KIB)

    async def delete(self, key: str) -> None:
        with contextlib.suppress(MissingBlob), _translated_errors():
            if self._folder:
                await asyncio.to_thread(_remove_drafts, self._folder / key)
            await self._backend.delete_async(key)


class _Ranges(io.RawIOBase):
    def __init__(self, backend: LocalStore | S3Store, key: str) -> None:
        self._backend, self._key, self._position = backend, key, 0
        with _translated_errors():
            self._size = backend.head(key)["size"]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (count := min(len(buffer), self._size - self._position)) <= 0:
            return 0
        with _translated_errors():
            buffer[:count] = self._backend.get_range(self._key, start=self._position, length=count)
        self._position += count
        return count


def _remove_drafts(path: Path) -> None:
    # obstore writes to the first free name of KEY#1, KEY#2 and so on, and a writer that is killed leaves its file.
    with contextlib.suppress(FileNotFoundError):
        for number in itertools.count(1):
            os.unlink(f"{path}#{number}")


def _flush_to_disk(path: Path) -> None:
    # obstore renames the file into place but leaves it in the page cache.
    for target in (path, path.parent):
        descriptor = os.open(target, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotFoundError):
        raise MissingBlob from None
    except (BaseError, OSError) as error:
        raise Unavailable(f"The blob store failed: {str(error).partition(chr(10))[0]}") from error
