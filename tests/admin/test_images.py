"""`raid image`, with a stand-in for the engine."""

import contextlib
import time
from argparse import Namespace
from types import SimpleNamespace

import pytest
from pydantic import SecretStr

from rai_admin.commands import images
from tests.harness.contents import blobs_of

LAB = Namespace(name="course/lab", user=None, new_name=None)


class Engine:
    async def image(self, name):
        return SimpleNamespace(id="sha256:1", architecture="amd64")

    async def export_image(self, image_id):
        yield b"layers"


@pytest.fixture(autouse=True)
def engine(monkeypatch):
    monkeypatch.setattr(images, "open_local_images", lambda settings: contextlib.nullcontext(Engine()))


@pytest.fixture
def elsewhere(settings, tmp_path):
    """Of a cluster's machine that has no archiver. The commands are handed their store, and never open this one."""
    return settings.model_copy(update={"data": tmp_path / "elsewhere", "mongo_url": SecretStr("unused")})


async def test_publishing_away_from_the_archiver_says_whom_the_image_cannot_reach(store, settings, elsewhere, capsys):
    assert await images.publish(store, elsewhere, LAB) == 0
    out, err = capsys.readouterr()
    assert "executors on other engines cannot get the image" in err
    assert out.endswith("is shared.\n")

    assert await images.publish(store, settings, LAB) == 0
    out, err = capsys.readouterr()
    assert "Executors that join later get it too." in out
    assert not err
    [shared] = await store.shared_images.find()
    assert shared.blob_key in blobs_of(settings)


async def test_a_pull_on_any_machine_has_the_archiver_delete_the_version_that_it_replaces(store, settings, elsewhere):
    await images.publish(store, settings, LAB)
    [published] = await store.shared_images.find()
    assert await images.pull(store, elsewhere, LAB) == 0
    assert dict(await store.expiry.due(time.time() + 1, 10)).keys() == {published.blob_key}
