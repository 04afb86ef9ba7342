"""A job's metrics.json, as programs write it and as they fail to."""

import io
import json
import stat
import zipfile

import pytest

from rai_archiver.job_metrics import MAX_DEPTH, MAX_SIZE, Unusable, as_strict_json, metrics_of
from rai_shared.blobs import Blobs
from rai_shared.models.blob_keys import build_key
from tests.harness import records


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_python_writes_becomes_strict_json(encoding):
    written = '{"a": NaN,\r\n "b": [Infinity, -Infinity, -1e999], "é": {"\\ud800": 1180591620717411303424, "c": 0.1}}'
    expected = {"a": "NaN", "b": ["Infinity", "-Infinity", "-Infinity"], "é": {"?": 2**70, "c": 0.1}}
    assert json.loads(as_strict_json(written.encode(encoding))) == expected


def test_the_limits_themselves_are_allowed():
    assert as_strict_json(nested(MAX_DEPTH).ljust(MAX_SIZE)) == nested(MAX_DEPTH).decode()


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"\n", "is empty"),
        (b'{"loss": 0.', "is not JSON .*line 1 column 11"),
        (b'{"loss": 1}\n{"loss": 2}\n', "is not JSON .*line 2"),
        (b"[0.25]", "is not an object"),
        (b'{"\xe9": 1}', "is not text"),
        (b'{"a": %s}' % (b"9" * 5000), "thousands of digits"),
        (nested(MAX_DEPTH + 1), "nested more than 16"),
        (b"[" * MAX_SIZE, "nested more than 16"),
        (b"{}".ljust(MAX_SIZE + 1), "larger than 64KiB"),
    ],
    ids=range(9),
)
def test_a_broken_one_is_explained(content, why):
    with pytest.raises(Unusable, match=why):
        as_strict_json(content)


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("metrics.json", stat.S_IFREG, ('{"a":1}', None)),
        ("metrics.json", stat.S_IFLNK, ("{}", "its metrics.json is a symbolic link; copy the file there")),
        ("run/metrics.json", stat.S_IFREG, None),
    ],
)
async def test_only_a_file_at_the_top_of_the_zip_counts(tmp_path, name, kind, expected):
    job, blobs, member = records.job(), Blobs.in_folder(tmp_path), zipfile.ZipInfo(name)
    member.external_attr = (kind | 0o644) << 16
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(member, '{"a": 1}')
    await blobs.put(build_key(job.id, job.attempt), io.BytesIO(file.getvalue()))
    found = await metrics_of(job, blobs)
    assert (found and (found.text, found.problem)) == expected
