"""What our zips say of a file that zipfile has no public way to write or to read."""

import stat
import struct
import time
import zipfile

from rai_shared.models.sources import NANOSECONDS

_DOS_TIMES = 315532800, 4354819198  # 1980 to 2107
_UTF8_NAME = 0x800

# Extra fields. The second is our own, which other programs pass over.
_HEADER = struct.Struct("<2sH")
_UTC_TIME, _EXACT_TIME = b"UT", b"RA"


class Member(zipfile.ZipInfo):
    """With a name that need not be UTF-8, an exact time, and the quickest compression."""

    def __init__(self, path: bytes, mode: int, size: int, mtime_ns: int) -> None:
        mtime_ns = min(max(mtime_ns, 0), 2**32 * NANOSECONDS - 1)
        seconds = mtime_ns // NANOSECONDS
        dos_time = time.gmtime(min(max(seconds, _DOS_TIMES[0]), _DOS_TIMES[1]))[:6]
        super().__init__(path.decode(errors="surrogateescape"), dos_time)
        owner_needs = 0o700 if stat.S_ISDIR(mode) else 0o600
        self.external_attr = (mode & ~0o7000 | owner_needs) << 16  # without set-uid, set-gid and sticky
        fields = {_UTC_TIME: struct.pack("<BI", 1, seconds), _EXACT_TIME: struct.pack("<Q", mtime_ns)}
        self.extra = b"".join(_HEADER.pack(name, len(data)) + data for name, data in fields.items())
        self.file_size = size  # tells zipfile when to use zip64
        self._compresslevel = 1

    def _encodeFilenameFlags(self) -> tuple[bytes, int]:  # noqa: N802
        try:
            return self.filename.encode(), self.flag_bits | _UTF8_NAME
        except UnicodeEncodeError:
            return self.filename.encode(errors="surrogateescape"), self.flag_bits


def path_of(info: zipfile.ZipInfo) -> bytes:
    return info.filename.encode("utf-8" if info.flag_bits & _UTF8_NAME else "cp437")


def mtime_ns_of(info: zipfile.ZipInfo) -> int:
    """The zips of earlier releases have only whole seconds."""
    fields, rest = {}, info.extra
    while rest:
        name, size = _HEADER.unpack_from(rest)
        fields[name], rest = rest[_HEADER.size :][:size], rest[_HEADER.size + size :]
    if exact := fields.get(_EXACT_TIME):
        return int.from_bytes(exact, "little")
    return int.from_bytes(fields[_UTC_TIME][1:], "little") * NANOSECONDS
