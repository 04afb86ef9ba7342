"""`raid demo`: the whole service and one real job, with nothing to set up."""

import asyncio
import contextlib
import os
import secrets
import signal
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

from rai_admin.bootstrap.services import SERVICES, start
from rai_admin.commands.users import add_user, new_user
from rai_executor.drivers.factory import share_engine
from rai_shared.loops import unless
from rai_shared.models.users import DEFAULT_COURSE, Membership
from rai_shared.settings import HostPort, Settings

_INTERRUPTED = 130
_SECONDS_TO_CANCEL = 30


async def demo(settings: Settings, output: Path) -> int:
    """Only the first signal counts, so that an impatient second one does not leave an engine running."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    status = await unless(stop, _serve_one_job(settings, output))
    return _INTERRUPTED if status is None else status


async def _serve_one_job(settings: Settings, output: Path) -> int:
    """Shares the data folder's engine, so that the default image is made once, and nothing else."""
    print("Starting the service.", file=sys.stderr)
    async with share_engine(settings) as engine:
        own = Settings.model_construct(
            data=settings.data / "demo",
            listen=HostPort("127.0.0.1", 0),
            default_image=settings.default_image,
            gpus=(),
            **engine,
        )
        async with start(own, SERVICES) as running:
            with NamedTemporaryFile("w") as profile:
                user = new_user(f"demo-{secrets.token_hex(3)}", Membership(course=DEFAULT_COURSE))
                profile.write(await add_user(running.store, own, user))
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
    command = [sys.executable, "-m", "rai_client", *arguments]
    # In a session of its own, it hears of an interruption once, from us, whoever was signalled.
    client = await asyncio.create_subprocess_exec(
        *command, env=environment | {"RAI_PROFILE": profile}, start_new_session=True
    )
    try:
        return await client.wait()
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            client.send_signal(signal.SIGINT)
            try:
                await asyncio.wait_for(client.wait(), _SECONDS_TO_CANCEL)  # it needs the service to cancel its job
            except TimeoutError:
                client.kill()
        raise


def _example() -> Path:
    package = Path(__file__).parents[1]
    return package / "example" if (package / "example").is_dir() else package.parents[1] / "examples" / "hello"
