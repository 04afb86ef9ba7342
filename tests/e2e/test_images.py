"""Pulled images are shared while they are fetched, and collected when unused. The operator's own are not."""

import asyncio

from rai_executor.engine import Engine
from rai_executor.images import Images
from tests.harness.images import BUSYBOX, import_image, root_tar


async def test_only_images_that_were_pulled_for_jobs_are_collected(engine, registry, tmp_path):
    name = f"{registry.host}/course/unused:v1"
    import_image(engine, name, root_tar(files={"unused": b""}))
    engine.docker("push", name)
    engine.docker("rmi", name)

    async with Engine.connect(engine.url) as docker:
        images = Images(docker, tmp_path, keep_for=3600)
        first, second, _ = await asyncio.gather(*(images.get(each, print) for each in (name, name, BUSYBOX)))
        await images.collect()
        assert first == second == await docker.image(name)

        await Images(docker, tmp_path, keep_for=0).collect()
        assert (await docker.image(name), bool(await docker.image(BUSYBOX))) == (None, True)
