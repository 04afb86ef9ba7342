"""The commands that start services or an engine, or check them. Their modules take half a second to load."""

import argparse
from pathlib import Path

from rai_admin.commands.declaration import Commands, add_command, on_store
from rai_shared.collector import long_lived_objects
from rai_shared.settings import Settings
from rai_shared.store import Store

_SERVICES = {
    "gateway": "the HTTP API",
    "scheduler": "decides which job runs where",
    "executor": "runs jobs on this machine",
    "archiver": "keeps sources, logs and zips",
}


def add_commands(commands: Commands) -> None:
    add_command(commands, "serve", "run all four services in this process", _serve, serves=True)
    for service, job in _SERVICES.items():
        parser = add_command(commands, service, f"one service of a cluster: {job}", _serve, serves=True)
        parser.set_defaults(service=service)
    demo = add_command(commands, "demo", "start the service, run an example job and stop", _demo)
    demo.add_argument("--output", type=Path, default=Path("rai-demo"), metavar="DIR", help="for the job's results")
    add_command(commands, "doctor", "check each part, and say how to mend it", _doctor)

    images = commands.add_parser("image", help="share an image with the fleet").add_subparsers(required=True)
    add_command(images, "pull", "have every executor pull it from its registry", on_store(_pull)).add_argument("name")
    publish = add_command(images, "publish", "copy it from this machine's engine to all", on_store(_publish))
    publish.add_argument("name")
    publish.add_argument("--user", metavar="NAME", help="the image that this user has built")
    publish.add_argument("--as", dest="new_name", metavar="NAME", help="share it under another name")


async def _serve(settings: Settings, arguments: argparse.Namespace) -> None:
    with long_lived_objects():
        from rai_admin.bootstrap.services import SERVICES, serve

    await serve(settings, [arguments.service] if "service" in arguments else SERVICES)


async def _demo(settings: Settings, arguments: argparse.Namespace) -> int:
    from rai_admin.commands.demo import demo

    return await demo(settings, arguments.output)


async def _doctor(settings: Settings, arguments: argparse.Namespace) -> int:
    from rai_admin.doctor import doctor

    return await doctor(settings, arguments)


async def _pull(store: Store, settings: Settings, arguments: argparse.Namespace) -> int:
    from rai_admin.commands.images import pull

    return await pull(store, settings, arguments)


async def _publish(store: Store, settings: Settings, arguments: argparse.Namespace) -> int:
    from rai_admin.commands.images import publish

    return await publish(store, settings, arguments)
