"""Records with plausible values, for tests that need no service."""

import itertools

from rai_shared.models.courses import Course, Participant
from rai_shared.models.fleet import Gpu, Machine, Pool
from rai_shared.models.jobs import Job, Limits, Needs, Step, Work
from rai_shared.models.messages import Heartbeat
from rai_shared.models.users import Membership, User, hash_secret
from rai_shared.units import GIB, MIB

_numbers = itertools.count(1)
LIMITS = Limits(time=60, memory=GIB, disk=GIB, cores=1, processes=100, output=MIB, files=1000)


def work(*commands, **fields):
    return Work(
        **{"image": "image:1", "steps": [Step(text=text) for text in commands or ["true"]], "limits": LIMITS} | fields
    )


def job(owner="ada", needs=None, **fields):
    number = next(_numbers)
    defaults = {"id": f"job{number:06}", "source": "source", "work": work(), "submitted_at": float(number)}
    return Job(owner=owner, needs=Needs(**needs or {}), **defaults | fields)


def user(name, *memberships):
    """Whose keys are that name and `secret`."""
    return User(name=name, access_key=name, secret_hash=hash_secret("secret"), memberships=memberships)


def participant(name="ada", course=None, **facts):
    course = course or Course(name="default")
    membership = Membership(course=course.name, **facts)
    return Participant(user(name, membership), course, membership)


def machine(host="host", gpus=0, generation="volta", **fields):
    cards = [Gpu(uuid=f"GPU-{host}-{index}", generation=generation, memory=16 * GIB) for index in range(gpus)]
    return Machine(
        **{"host": host, "architecture": "amd64", "cores": 8, "memory": 32 * GIB, "slots": 4, "gpus": cards} | fields
    )


def pool(host="cluster", shapes=(), max_pending=16, **fields):
    offer = Pool(engine="kubernetes", shapes=shapes, max_pending=max_pending)
    return Machine(
        **{"host": host, "architecture": "any", "cores": 0, "memory": 0, "slots": 500, "pool": offer} | fields
    )


def heartbeat(executor="one", **fields):
    defaults = {"boot": f"{executor}-boot", "booted_at": 0, "clock": next(_numbers), "machine": machine(executor)}
    return Heartbeat(executor=executor, **defaults | fields)
