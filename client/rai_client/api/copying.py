"""Copies a file or a folder out of a running job or into it, as `cp -rL` would, by the image's own tar."""

from __future__ import annotations

import contextlib
import io
import os
import posixpath
import shutil
import stat
import struct
import tarfile
import tempfile
import threading
import zipfile
from pathlib import Path
from typing import IO, Any, cast

from rai_client.api.job import Job
from rai_client.api.tunnel import BLOCK_SIZE, STDERR, STDOUT, Tunnel
from rai_client.api.unzip import unzip_entries
from rai_client.errors import ConnectionLost, Failure
from rai_client.reporter import SILENT, Reporter

_PACK = """[ -e "$1" ] || { echo "there is no such file or folder" >&2; exit 1; }
if [ -d "$1" ]; then exec tar -chf - -C "$1" .; fi
cd "$(dirname -- "$1")" && exec tar -chf - "./$(basename -- "$1")" """
_UNPACK = """if [ -d "$1" ]; then exec tar -xof - -C "$1"; fi
draft=$(dirname -- "$1")/.rai-$$ && mkdir "$draft" || exit
tar -xof - -C "$draft" && mv -- "$draft/$2" "$1"; status=$?; rm -rf "$draft"; exit $status"""


def copy_out(job: Job, path: str, destination: Path, reporter: Reporter) -> int:
    """Returns the number of files. They go by way of a zip, whose unpacking trusts no name that a job has chosen."""
    name = posixpath.basename(path.rstrip("/"))
    folder, name = (destination, name) if destination.is_dir() else (destination.parent, destination.name)
    with tempfile.TemporaryFile(dir=folder) as tar, tempfile.TemporaryFile(dir=folder) as repacked:
        with job.tunnel({"command": ["/bin/sh", "-c", _PACK, "sh", path]}) as tunnel:
            tunnel.end_input()
            _finish(tunnel, tar, f"{path} could not be copied from the job", reporter)
        with zipfile.ZipFile(repacked, "w") as archive:
            names = _repack(tar, archive, name)
            return unzip_entries(archive, list(zip(archive.infolist(), names)), folder, reporter.warn)


def copy_in(job: Job, origin: Path, path: str) -> None:
    origin.stat()  # so that a missing one is told of before anything is sent
    name = os.path.basename(os.path.abspath(origin))
    errors: list[OSError] = []

    def send() -> None:
        try:
            options: dict[str, Any] = {"bufsize": BLOCK_SIZE, "dereference": True, "format": tarfile.GNU_FORMAT}
            with tarfile.open(fileobj=cast(IO[bytes], tunnel), mode="w|", **options) as tar:
                tar.add(origin, name)
            tunnel.end_input()
        except OSError as error:
            errors.append(error)
            tunnel.close()

    with job.tunnel({"command": ["/bin/sh", "-c", _UNPACK, "sh", path, name]}) as tunnel:
        threading.Thread(target=send, daemon=True).start()
        try:
            _finish(tunnel, None, f"{origin} could not be copied to {path}", SILENT)
        except ConnectionLost as error:
            raise next(iter(errors), error) from None


def _finish(tunnel: Tunnel, into: IO[bytes] | None, trouble: str, reporter: Reporter) -> None:
    said = io.BytesIO()
    for kind, data in tunnel.output():
        if kind == STDOUT and into:
            into.write(data)
            reporter.progress(f"Copying: {into.tell() >> 20}MiB")
        elif kind == STDERR:
            said.write(data[: 300 - said.tell()])
    cause = "".join(filter(str.isprintable, said.getvalue().decode(errors="replace").strip().partition("\n")[0]))
    if tunnel.status and not (into and into.tell()):
        raise Failure(f"{trouble}: {cause or f'status {tunnel.status}'}. Check the path.")
    if tunnel.status:  # as for a log that is still being written
        reporter.warn(f"the copy may not be whole: {cause}")


def _repack(file: IO[bytes], archive: zipfile.ZipFile, top: str) -> list[str]:
    """Returns the name to give each member, which is `top` for a lone file and lies below it for a folder."""
    names: list[str] = []
    file.seek(0)
    try:
        with tarfile.open(fileobj=file, mode="r:") as tar:
            for member in tar:
                if member.isdir() or member.isreg() or member.islnk():
                    name = posixpath.join(top, member.name) if names or member.isdir() else top
                    names.append(name + "/" * member.isdir())
                    with archive.open(_info_for(member, len(names)), "w", force_zip64=True) as copy:
                        shutil.copyfileobj(tar.extractfile(member) or io.BytesIO(), copy, BLOCK_SIZE)
    except (tarfile.TarError, KeyError) as error:
        raise Failure(f"The job's tar is damaged ({error}). Try again.") from None
    return names


def _info_for(member: tarfile.TarInfo, number: int) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(str(number))
    info.external_attr = (stat.S_IFREG | member.mode & 0o777) << 16
    with contextlib.suppress(struct.error):
        info.extra = struct.pack("<2sHBI", b"UT", 5, 1, int(member.mtime))
    return info
