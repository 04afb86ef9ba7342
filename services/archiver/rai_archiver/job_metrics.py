"""Reads a job's metrics.json out of its zip. The job wrote it, so nothing in it is trusted."""

import asyncio
import json
import math
import stat
import zipfile

from rai_archiver.zip_reader import opened_zip
from rai_shared.blobs import Blobs
from rai_shared.errors import Refusal
from rai_shared.models.blob_keys import build_key
from rai_shared.models.job_metrics import JobMetrics, metrics_id
from rai_shared.models.jobs import Job
from rai_shared.units import KIB, MIB, size_text

MAX_SIZE = 64 * KIB
MAX_DEPTH = 16
_NAME = "metrics.json"
_MAX_LISTING = 32 * MIB  # of the zip's directory; some 300,000 files
_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep"


class Unusable(Exception):
    """Its text goes on from the file's name."""


async def metrics_of(job: Job, blobs: Blobs) -> JobMetrics | None:
    """None if the job has left no such file."""
    metrics = JobMetrics(id=metrics_id(job.id, job.attempt), owner=job.owner)
    try:
        async with opened_zip(blobs, build_key(job.id, job.attempt), _MAX_LISTING) as archive:
            text = await asyncio.to_thread(_text_in, archive)
    except Unusable as why:
        return metrics.but(problem=f"its {_NAME} {why}")
    except Refusal:
        return metrics.but(problem=f"its {_NAME} was not looked for, since /build has too many files")
    return metrics.but(text=text) if text else None


def as_strict_json(content: bytes) -> str:
    """From UTF-8, 16 or 32, with or without a BOM."""
    if len(content) > MAX_SIZE:
        raise Unusable(f"is larger than {size_text(MAX_SIZE)}; keep long lists in another file")
    try:
        document = json.loads(content, parse_constant=str, parse_float=_float_or_text)
    except json.JSONDecodeError as error:
        raise Unusable(f"is not JSON ({error})" if content.strip() else "is empty") from None
    except UnicodeDecodeError:
        raise Unusable("is not text in UTF-8") from None
    except ValueError:
        raise Unusable("has a number of thousands of digits") from None
    except RecursionError:
        raise Unusable(_TOO_DEEP) from None
    if not isinstance(document, dict):
        raise Unusable('is not an object, such as {"loss": 0.25}')
    _check_depth(document, MAX_DEPTH)
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace").decode()  # JSON can spell half a surrogate pair, and UTF-8 cannot


def _text_in(archive: zipfile.ZipFile) -> str | None:
    try:
        info = archive.getinfo(_NAME)
    except KeyError:
        return None
    if stat.S_ISLNK(info.external_attr >> 16):
        raise Unusable("is a symbolic link; copy the file there")
    with archive.open(info) as file:
        return as_strict_json(file.read(MAX_SIZE + 1))


def _float_or_text(digits: str) -> float | str:
    return number if math.isfinite(number := float(digits)) else json.dumps(number)


def _check_depth(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise Unusable(_TOO_DEEP)
        for each in value.values() if isinstance(value, dict) else value:
            _check_depth(each, levels - 1)
