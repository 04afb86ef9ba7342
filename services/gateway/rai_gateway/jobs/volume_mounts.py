"""Finds the volumes that a spec names."""

from collections.abc import Iterator, Sequence

from rai_shared import volumes
from rai_shared.errors import Refusal
from rai_shared.models.jobs import Job, Work
from rai_shared.models.users import User
from rai_shared.models.volumes import VolumeMount
from rai_shared.settings import Settings
from rai_shared.spec import Spec
from rai_shared.store import Store


async def with_owners(work: Work, user: User, store: Store, settings: Settings) -> tuple[Work, list[Refusal]]:
    """The work with the owner of each volume filled in, and what stands against mounting them."""
    mounts: list[VolumeMount] = []
    objections = []
    for mount in work.volumes:
        try:
            mounts.append(mount.but(owner=(await volumes.mountable(store, settings, user, mount)).owner))
        except Refusal as objection:
            mounts.append(mount)
            objections.append(objection)
        if mounts[-1].title in (each.title for each in mounts[:-1]):
            objections.append(Refusal(422, f"The spec names the volume {mounts[-1].title} twice. Remove one."))
    return work.but(volumes=tuple(mounts)), objections


def surprises(spec: Spec, work: Work, user: User) -> Iterator[str]:
    """Anyone may share a volume of any name, and so receive what a job writes under that name."""
    for before, after in zip(spec.volumes or (), work.volumes, strict=True):
        if after.write and not before.owner and after.owner not in ("", user.name):
            yield f"the job writes to {after.title}; for a volume of your own, name {user.name}/{after.name}"


async def create_missing(store: Store, jobs: Sequence[Job]) -> None:
    """At once, so that a job that is to read what one of these writes can be submitted after them."""
    for mount in {each for job in jobs for each in job.work.volumes if each.write and each.owner == job.owner}:
        await volumes.create(store, mount.owner, mount.name)
