"""`raid demo`: the whole service and one real job, with nothing to set up."""

import asyncio
import os
import secrets
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

from rai_admin.engine_host import engine_url
from rai_admin.serving import SERVICES, start
from rai_admin.users import add_user
from rai_shared.settings import HostPort, Settings
from rai_shared.users import Grants


async def demo(settings: Settings, output: Path) -> int:
    """Shares the data folder's engine, so that the default image is made once, and nothing else."""
    print("Starting the service.", file=sys.stderr)
    async with engine_url(settings) as engine:
        own = Settings.model_construct(
            data=settings.data / "demo",
            listen=HostPort("127.0.0.1", 0),
            docker_host=engine,
            default_image=settings.default_image,
            gpus=(),
        )
        async with start(own, SERVICES) as running:
            with NamedTemporaryFile("w") as profile:
                profile.write(await add_user(running.store, own, f"demo-{secrets.token_hex(3)}", grants=Grants()))
                profile.flush()
                status = await _run_client(profile.name, "-p", str(_example()), "--output", str(output))
    if status == 0:
        print(
            "That was `rai -p FOLDER`. To keep a service running: `raid serve`, then `raid user add NAME`.",
            file=sys.stderr,
        )
    return status


async def _run_client(profile: str, *arguments: str) -> int:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAI_")}
    client = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "rai_client", *arguments, env=environment | {"RAI_PROFILE": profile}
    )
    try:
        return await client.wait()
    finally:
        await client.wait()  # Ctrl-C reaches it too, and it needs the service in order to cancel its job


def _example() -> Path:
    package = Path(__file__).parent
    return package / "example" if (package / "example").is_dir() else package.parents[1] / "examples" / "hello"
