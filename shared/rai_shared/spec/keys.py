"""The keys of a spec: what each is called, how its value is read, and where it goes."""

import posixpath
import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from rai_shared.models.hardware import architecture_named, generation_named
from rai_shared.models.images import image_named
from rai_shared.models.jobs import MAX_GRACE, MIN_SIZE, MIN_TIME, Step
from rai_shared.models.record import Record
from rai_shared.models.volumes import VolumeMount
from rai_shared.units import MIB, duration_text, exact_size_text, parse_duration, parse_size, size_text

PLAIN_PASSWORD = "a password must not stand here in the clear; run `rai encrypt` and put what it prints in its place"


class Spec(Record):
    """None means that the spec does not say."""

    version: str | None = None
    image: str | None = None
    architecture: str | None = None
    cores: int | None = None
    gpus: int = 0
    gpu_generation: str | None = None
    gpu_memory: int | None = None
    network: bool = False
    exclusive: bool = False
    nodes: int | None = None
    time: float | None = None
    grace: float | None = None
    memory: int | None = None
    disk: int | None = None
    setup: tuple[Step, ...] | None = None
    build: tuple[Step, ...] = ()
    launch: tuple[Step, ...] | None = None
    keep_going: bool = False
    strict: bool | None = None
    incremental: bool | None = None
    env: tuple[tuple[str, str], ...] | None = None
    volumes: tuple[VolumeMount, ...] | None = None
    secrets: tuple[str, ...] | None = None
    builds_image: bool = False
    image_name: str | None = None
    dockerfile: str | None = None
    args: tuple[tuple[str, str], ...] | None = None
    no_cache: bool | None = None
    push: bool | None = None
    push_name: str | None = None
    push_registry: str | None = None
    username: str | None = None
    password: str | None = None
    warnings: tuple[str, ...] = ()

    def as_document(self) -> dict[str, Any]:
        """In the spec's own standard key names. Reading it again gives the same spec."""
        document: dict[str, Any] = {}
        for path, key in KEYS.items():
            if (value := getattr(self, key.field)) is not None:
                *sections, name = path.split(".")
                target = document
                for section in sections:
                    target = target.setdefault(section, {})
                target[name] = key.show(value)
        return document


class Key(NamedTuple):
    field: str
    read: Callable[[str], object] | Literal["commands", "arguments", "variables", "volumes", "secrets"]
    show: Callable[[Any], object] = lambda value: value


def _count(text: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,6}(\.0*)?", text):
        raise ValueError(f"{text!r} is not a whole number from 0 to 999999")
    return int(float(text))


def switch(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "y", "1", "false", "no", "off", "n", "0"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "yes", "on", "y", "1")


def _size(text: str) -> int:
    if text.isdecimal() and 0 < parse_size(text) < MIB:
        raise ValueError(f"{text} has no unit; write {text}MiB or {text}GiB")
    return parse_size(text)


def _grace(text: str) -> float:
    if (seconds := parse_duration(text)) > MAX_GRACE:
        raise ValueError(f"{text} is too long; ask for at most {duration_text(MAX_GRACE)}")
    return seconds


def _name_to_give(text: str) -> str:
    if "@" in text:
        raise ValueError("a new image has no digest yet; give a name and a tag")
    return image_named(text)


def _inner_path(text: str) -> str:
    path = posixpath.normpath(text.replace("\\", "/")).removeprefix("/src/")
    if path.startswith(("/", "../")):
        raise ValueError(f"{text!r} lies outside the project; give a path within it")
    return path


def _registry(text: str) -> str:
    host = re.sub("^https?://", "", text).partition("/")[0]
    image_named(f"{host}/image")
    return host


def _encrypted(text: str) -> str:
    if not text.startswith(("==RAI1==", "==AES32==")):
        raise ValueError(PLAIN_PASSWORD)
    return text


def _at_least(floor: float, read: Callable[[str], float], show: Callable[[float], str]) -> Callable[[str], float]:
    def read_and_check(text: str) -> float:
        if read(text) < floor:
            raise ValueError(f"{text} is too little; ask for at least {show(floor)}")
        return read(text)

    return read_and_check


def _texts(steps: tuple[Step, ...]) -> list[str]:
    return [step.text for step in steps]


def _mounts(volumes: tuple[VolumeMount, ...]) -> dict[str, object]:
    return {each.title: {"path": each.path, "write": True} if each.write else each.path for each in volumes}


KEYS = {
    "rai.version": Key("version", str),
    "rai.image": Key("image", image_named),
    "resources.cpu.architecture": Key("architecture", architecture_named),
    "resources.cpu.count": Key("cores", _at_least(1, _count, str)),
    "resources.gpu.architecture": Key("gpu_generation", generation_named),
    "resources.gpu.count": Key("gpus", _count),
    "resources.gpu.memory": Key("gpu_memory", _size, exact_size_text),
    "resources.network": Key("network", switch),
    "resources.exclusive": Key("exclusive", switch),
    "resources.nodes": Key("nodes", _at_least(1, _count, str)),
    "resources.limits.time": Key("time", _at_least(MIN_TIME, parse_duration, duration_text), duration_text),
    "resources.limits.grace": Key("grace", _grace, duration_text),
    "resources.limits.memory": Key("memory", _at_least(MIN_SIZE, _size, size_text), exact_size_text),
    "resources.limits.disk": Key("disk", _at_least(MIN_SIZE, _size, size_text), exact_size_text),
    "commands.build": Key("build", "commands", _texts),
    "commands.setup": Key("setup", "commands", _texts),
    "commands.launch": Key("launch", "commands", _texts),
    "commands.keep_going": Key("keep_going", switch),
    "commands.strict": Key("strict", switch),
    "commands.incremental": Key("incremental", switch),
    "commands.build_image.image_name": Key("image_name", _name_to_give),
    "commands.build_image.dockerfile": Key("dockerfile", _inner_path),
    "commands.build_image.args": Key("args", "arguments", dict),
    "commands.build_image.no_cache": Key("no_cache", switch),
    "commands.build_image.push.push": Key("push", switch),
    "commands.build_image.push.image_name": Key("push_name", _name_to_give),
    "commands.build_image.push.registry": Key("push_registry", _registry),
    "commands.build_image.push.credentials.username": Key("username", str),
    "commands.build_image.push.credentials.password": Key("password", _encrypted),
    "env": Key("env", "variables", dict),
    "volumes": Key("volumes", "volumes", _mounts),
    "secrets": Key("secrets", "secrets", list),
}

# Other names that real specs use.
ALIASES = {
    "resources.gpus": "resources.gpu.count",
    "resources.limits.network": "resources.network",
    "commands.build_image.nocache": "commands.build_image.no_cache",
}
