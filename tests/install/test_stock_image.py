"""The build of the default image from this machine's packages."""

import asyncio
import shutil
import tempfile

import pytest

from rai_executor.drivers.docker.images.stock import build_from_packages
from tests.harness.processes import until


@pytest.mark.skipif(not shutil.which("mmdebstrap"), reason="mmdebstrap is not installed")
async def test_a_build_cancelled_before_mmdebstrap_handles_signals_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    build = asyncio.create_task(build_from_packages(None, tmp_path, print))
    await until(lambda: build.done() or any(tmp_path.rglob("mmdebstrap.*")))

    build.cancel()

    with pytest.raises(asyncio.CancelledError):
        await build
    assert list(tmp_path.iterdir()) == []
