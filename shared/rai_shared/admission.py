"""What a user's spec is given, and what stands against it. No I/O."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from rai_shared.errors import Refusal
from rai_shared.handover import handover_for
from rai_shared.models.courses import Course, Participant
from rai_shared.models.features import Feature, features_for
from rai_shared.models.fleet import FleetSnapshot, Machine, Pool, describe, most_nodes, would_fit
from rai_shared.models.hardware import architecture_named
from rai_shared.models.images import canonical, matches, registry_of
from rai_shared.models.jobs import ImageBuild, Limits, Needs, Setup, Work
from rai_shared.models.users import STAFF_USER
from rai_shared.settings import Name, Settings
from rai_shared.spec import SPEC_NAME, Spec
from rai_shared.units import counted, duration_text, exact_size_text

SHELL_IS_OFF = "The operator has turned off `rai shell`, `exec`, `cp` and `forward`. Use `rai run`."

_UNNAMED = "unnamed-build"
_COMMENT = re.compile(r"(?<!\S)#.*")
_GPU_TOOL = re.compile(r"(?<![\w.-])(?:nvcc|nvidia-smi)(?![\w./-])")


class Options(BaseModel):
    """What a request says beside the spec. Each wins over the spec."""

    model_config = ConfigDict(extra="forbid")

    spec_name: str = Field(SPEC_NAME, max_length=255, pattern=r"^[^\x00]+$", description="What messages call the spec.")
    keep_going: bool = Field(False, description="Go on after a command fails.")
    terminal: bool = Field(False, description="Give the job a terminal.")
    architecture: Annotated[str, AfterValidator(architecture_named)] | None = Field(
        None, description="In place of the spec's."
    )
    queue: Name | None = Field(None, description="An executors' label, or an alias.")


class Terms(NamedTuple):
    work: Work
    needs: Needs
    objections: list[Refusal]  # a submission is refused with the first; a check shows all as warnings


def settings_for(participant: Participant, settings: Settings) -> Settings:
    """The course's limits as far as its ceilings go, and over those what the operator has granted this user."""
    course = participant.course
    allowed = course.ceilings.given
    for name, limit in course.limits.given.items():
        ceiling = allowed.get(name, getattr(settings, name))
        allowed[name] = limit if ceiling is None else min(limit, ceiling)
    return settings.model_copy(update=allowed | participant.membership.grants.given)


def terms_for(
    spec: Spec, options: Options, participant: Participant, settings: Settings, built_on: str | None = None
) -> Terms:
    """`built_on` is the host that holds the user's own image of the name that the spec gives, if one does."""
    allowed = settings_for(participant, settings)
    needs = _needs(spec, options, settings).but(host=built_on)
    needs = needs.but(queue=needs.queue or next(iter(participant.course.queues), None))
    longest = min(allowed.max_time, allowed.max_exclusive_time) if needs.exclusive else allowed.max_time
    image = canonical((spec.image_name or _UNNAMED) if spec.builds_image else spec.image or settings.default_image)
    work = Work(
        image=image,
        image_is_own=bool(built_on),
        namespace=participant.user.namespace,
        build=_image_build(spec, image, allowed) if spec.builds_image else None,
        setup=Setup(steps=spec.setup, network=allowed.build_network) if spec.setup else None,
        profiling=allowed.profiling and bool(needs.gpus),
        steps=spec.build,
        launch=spec.launch or (),
        nodes=(spec.nodes or int(bool(spec.launch))) if spec.build or spec.launch else 0,
        keep_going=spec.keep_going or options.keep_going,
        strict=bool(spec.strict),
        incremental=bool(spec.incremental),
        environment=spec.env or (),
        volumes=spec.volumes or (),
        secrets=spec.secrets or (),
        terminal=options.terminal,
        network=spec.network,
        limits=Limits(
            time=spec.time or longest,
            memory=spec.memory or allowed.max_memory,
            disk=spec.disk or allowed.max_disk,
            cores=spec.cores or (0 if needs.exclusive else allowed.max_cores),
            processes=allowed.max_processes,
            output=allowed.max_output,
            files=allowed.max_files,
            grace=spec.grace or 0,
        ),
    )
    objections = [Refusal(422, text) for text in _contradictions(work)]
    objections += [Refusal(403, text) for text in beyond_grants(work, needs, participant, allowed)]
    return Terms(work, needs.but(features=features_for(work)), objections)


def _contradictions(work: Work) -> Iterator[str]:
    limits = work.limits
    if work.network and work.nodes:
        yield "Nodes have a network with no way out. Set `network: false`."
    if limits.grace and work.nodes:
        cause = "A job of several nodes has no grace period, since mpirun kills its ranks a moment after SIGTERM."
        yield f"{cause} Leave out resources.limits.grace, and save before RAI_DEADLINE."
    if limits.grace >= limits.time:
        cause = f"resources.limits.grace is a part of the time limit of {duration_text(limits.time)}"
        yield f"{cause}, and {duration_text(limits.grace)} would leave no time before it. Make it shorter."
    yield from secrets_also_set(work)


def secrets_also_set(work: Work) -> Iterator[str]:
    for name in sorted(dict(work.environment).keys() & work.secrets):
        yield f"{name} is a secret, and is also set by `env`, -e or a sweep. Leave one out."


def with_staffs_setup(work: Work) -> Work:
    """One image serves an assignment's submissions and its grader, so nothing of a student's may go into it."""
    return work.but(setup=work.setup.but(sees_source=False), namespace=STAFF_USER.namespace) if work.setup else work


def advice_on(spec: Spec) -> Iterator[str]:
    """For a check alone, since the spec may be as it was meant: compiling needs no GPU."""
    commands = _COMMENT.sub("", "\n".join(step.text for step in (*spec.build, *(spec.launch or ()))))
    if not spec.gpus and (tool := _GPU_TOOL.search(commands)):
        cause = f"The commands use {tool[0]}, and the job asks for no GPU."
        yield f"{cause} To get one, add `gpu: {{count: 1}}` under `resources:`."


def fleet_objection(needs: Needs, snapshot: FleetSnapshot, settings: Settings) -> Refusal | None:
    """A fleet that no executor has joined yet objects to nothing: its first one may be starting."""
    machines = [row.machine for row in snapshot.executors]
    if not machines or any(kind.could_run(needs) for kind in settings.on_demand):
        return None
    if would_fit(needs, machines) or handover_for(needs, machines):
        return None
    if would_fit(plain := needs.but(features=()), machines):
        return Refusal(422, _why_lacking(needs.features, [each for each in machines if each.could_run(plain)]))
    if any(machine.could_run(plain) for machine in machines):
        most = most_nodes(plain, machines)
        room = f"The machines that can share a network have room for {counted(most, 'such node')}, not {needs.nodes}."
        return Refusal(422, f"{room} Ask for less, or have the operator run `raid doctor`.")
    kinds = Counter(map(str, machines)).most_common(8)
    fleet = "; ".join(f"{count} of [{kind}]" for kind, count in kinds)
    return Refusal(
        422, f"No machine can run a job that needs {describe(plain)}. The fleet has {fleet}. Ask for what one has."
    )


def queue_objection(needs: Needs, course: Course, all_courses: Sequence[Course]) -> Refusal | None:
    """A queue that the operator has given to some courses is closed to the others."""
    holders = {each.name for each in all_courses if needs.queue in each.queues and not each.archived}
    if holders and course.name not in holders:
        return Refusal(403, f"The queue {needs.queue} is another course's. Leave out --queue, or ask the operator.")
    return None


def _why_lacking(features: Sequence[str], machines: Sequence[Machine]) -> str:
    causes = (_cause_of_lack(name, each.pool) for name in features for each in machines if name not in each.features)
    return " ".join(dict.fromkeys(causes))


def _cause_of_lack(feature: str, pool: Pool | None) -> str:
    """With the next step. No upgrade gives a pool what its engine cannot do."""
    or_docker = "or have the operator add a Docker executor"
    if pool and feature == Feature.BUILD_IMAGE:
        return f"The {pool.title} cannot build images. Name an image that is in a registry, {or_docker}."
    if pool and feature == Feature.SETUP:
        setting = " and RAID_SETUP_REPOSITORY on both" * (pool.engine == "kubernetes")
        cause = f"For {feature}, the {pool.title} needs a Docker executor of its CPU architecture{setting}."
        return f"{cause} Name an image that has what you need, or ask the operator."
    if pool and feature == Feature.PUBLISHED_IMAGE:
        cause = f"The {pool.title} cannot take an image from `raid image publish`."
        return f"{cause} Name one that is in a registry, {or_docker}."
    if pool and feature == Feature.NODES:
        cause = f"The {pool.title} cannot run a job of several nodes"
        if pool.engine == "kubernetes":
            cause += " unless RAID_KUBERNETES_ISOLATION is `policy`"
        return f"{cause}. Do without {feature}, {or_docker}."
    cause = f"The executors that could run this job are too old for {feature}."
    return f"{cause} Do without it, or have the operator upgrade them."


def _image_build(spec: Spec, image: str, allowed: Settings) -> ImageBuild:
    target = spec.push_name or image
    if spec.push_registry and registry_of(target) == "docker.io" and not spec.push_registry.endswith("docker.io"):
        target = f"{spec.push_registry}/{target}"
    return ImageBuild(
        dockerfile=spec.dockerfile or "Dockerfile",
        args=spec.args or (),
        no_cache=bool(spec.no_cache),
        network=allowed.build_network,
        allowed_bases=allowed.allowed_images and (*allowed.allowed_images, allowed.default_image),
        push_as=canonical(target) if spec.push else None,
    )


def _needs(spec: Spec, options: Options, settings: Settings) -> Needs:
    needs = Needs(
        architecture=spec.architecture, cores=spec.cores or 0, memory=spec.memory or 0, exclusive=spec.exclusive
    )
    if spec.nodes and (spec.build or spec.launch):
        needs = needs.but(nodes=spec.nodes)
    if spec.gpus:
        needs = needs.but(gpus=spec.gpus, gpu_generation=spec.gpu_generation, gpu_memory=spec.gpu_memory or 0)
    if options.queue in settings.queue_aliases:
        for word in settings.queue_aliases[options.queue].split("+"):
            needs = needs.but(**_meaning(word))
    else:
        needs = needs.but(queue=options.queue)
    return needs.but(architecture=options.architecture or needs.architecture)


def _meaning(word: str) -> dict[str, object]:
    """Of one word of a queue's alias."""
    if word in ("any", "exclusive"):
        return {"exclusive": True} if word == "exclusive" else {}
    try:
        return {"architecture": architecture_named(word)}
    except ValueError:
        return {"queue": word}


def beyond_grants(work: Work, needs: Needs, participant: Participant, allowed: Settings) -> Iterator[str]:
    limits, grant = work.limits, participant.grant_command
    ceilings: list[tuple[str, str, float, float, Callable[[Any], str]]] = [
        ("resources.limits.time", "--max-time", limits.time, allowed.max_time, duration_text),
        ("resources.limits.memory", "--max-memory", limits.memory, allowed.max_memory, exact_size_text),
        ("resources.limits.disk", "--max-disk", limits.disk, allowed.max_disk, exact_size_text),
        ("resources.cpu.count", "--max-cores", limits.cores, allowed.max_cores, str),
        ("resources.nodes", "--max-nodes", work.nodes, allowed.max_nodes, str),
    ]
    for key, flag, asked, ceiling, show in ceilings:
        if asked > ceiling:
            yield (
                f"{key} asks for {show(asked)}, and your limit is {show(ceiling)}. "
                f"Ask for less, or have the operator run `{grant} {flag} {show(asked)}`."
            )
    if needs.exclusive and limits.time > allowed.max_exclusive_time:
        longest = duration_text(allowed.max_exclusive_time)
        yield f"A job that takes a whole machine has a time limit of {longest}. Lower resources.limits.time."
    if (queues := participant.course.queues) and needs.queue and needs.queue not in queues:
        yield f"The course {participant.course.name} has no queue {needs.queue}. Use one of: {', '.join(queues)}."
    if work.network and not allowed.network:
        yield f"You have no grant for the network. Set `network: false`, or have the operator run `{grant} --network`."
    if work.build and not allowed.build:
        yield f"You have no grant to build images. Have the operator run `{grant} --build`."
    if work.setup and not allowed.build:
        yield f"commands.setup needs the grant to build images. Have the operator run `{grant} --build`."
    if work.build and work.build.push_as == canonical(_UNNAMED):
        yield "An image needs a name to be pushed. Add `image_name:` under `build_image:`."
    if not (work.build or work.image_is_own or _is_allowed(work.image, allowed)):
        yield f"The image {work.image} is not allowed here. Use one of: {', '.join(allowed.allowed_images)}."


def _is_allowed(image: str, settings: Settings) -> bool:
    if not settings.allowed_images or image == canonical(settings.default_image):
        return True
    return any(matches(image, pattern) for pattern in settings.allowed_images)
