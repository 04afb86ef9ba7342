"""Every route, tried as each role of the course that it names, of another course, and as nobody.

A route is open to someone unless it answers 401, 403 or 404. So each path names things that exist, and a route that
reads its query or body before it looks them up is sent a valid one.
"""

import re

import pytest

from rai_admin.bootstrap.adapters import open_store
from rai_gateway.auth import devices
from rai_gateway.jobs.group_request import member_id
from rai_shared import volumes
from rai_shared.models.assignments import Assignment, Grade, Submission
from rai_shared.models.courses import Course
from rai_shared.models.credentials import Credential
from rai_shared.models.jobs import Group, Outcome, State
from rai_shared.models.secrets import Secret
from rai_shared.models.stamps import Stamp
from rai_shared.models.users import Membership
from rai_shared.settings import Settings
from tests.harness import records
from tests.harness.campus import open_campus

PEOPLE = {  # all that the paths name is in cs1, and the owner's
    "owner": {"cs1": "student"},
    "classmate": {"cs1": "student"},
    "classmate_who_teaches": {"cs1": "student", "cs2": "instructor"},
    "ta": {"cs1": "ta"},
    "instructor": {"cs1": "instructor"},
    "other_student": {"cs2": "student"},
    "other_ta": {"cs2": "ta"},
    "other_instructor": {"cs2": "instructor"},
    "staff_of_default": {"default": "instructor"},
}
NOBODY = None

NO_ONE = set()
OWNER = {"owner"}
INSTRUCTOR = {"instructor"}
STAFF = {"ta", "instructor"}
MEMBERS = {name for name, roles in PEOPLE.items() if "cs1" in roles}
USERS = set(PEOPLE)
ANYONE = USERS | {NOBODY}

ALLOWED = {
    # Without keys. A link to a zip carries its own right, and an executor's end of a tunnel needs a ticket.
    "GET /": ANYONE,
    "GET /static": ANYONE,
    "GET /healthz": ANYONE,
    "GET /metrics": ANYONE,
    "GET /v1/openapi.yaml": ANYONE,
    "GET /rai.pyz": ANYONE,
    "GET /python/rai-client/": ANYONE,
    "GET /python/rai-client/{wheel}": ANYONE,
    "GET /v1/builds/{job}/{attempt}/build.zip": ANYONE,
    "GET /v1/builds/{job}/{attempt}/files/{index}/{name}": ANYONE,
    "GET /v1/tunnels": NO_ONE,
    # Signing in. This service has no provider, so those routes are absent for all.
    "GET /v1/sign-in": ANYONE,
    "POST /v1/sign-in/provider": NO_ONE,
    "POST /v1/account/provider": NO_ONE,
    "POST /v1/sign-in/provider/return": ANYONE,
    "POST /v1/sign-in/invitation/check": ANYONE,
    "POST /v1/sign-in/invitation": ANYONE,
    "POST /v1/sign-in/devices": ANYONE,
    "GET /v1/sign-in/devices/{credential}": ANYONE,
    # One's own account
    "GET /v1/whoami": USERS,
    "POST /v1/tickets": USERS,
    "POST /v1/session": USERS,
    "DELETE /v1/session": USERS,
    "POST /v1/account/invitation": USERS,
    "GET /v1/account/credentials": USERS,
    "DELETE /v1/account/credentials/{credential}": OWNER,
    "POST /v1/account/keys": USERS,
    "GET /v1/account/devices/{code}": USERS,
    "POST /v1/account/devices/{code}": USERS,
    "POST /v1/seal": USERS,
    "GET /v1/secrets": USERS,
    "PUT /v1/secrets/{secret}": USERS,
    "DELETE /v1/secrets/{secret}": OWNER,
    # The fleet
    "GET /v1/queue": USERS,
    "GET /v1/changes": USERS,
    "GET /v1/load": {"staff_of_default"},
    # Jobs
    "POST /v1/sources": USERS,
    "POST /v1/sources/missing": USERS,
    "POST /v1/check": MEMBERS,
    "POST /v1/jobs": MEMBERS,
    "GET /v1/jobs": USERS,
    "GET /v1/jobs/{job}": OWNER | STAFF,
    "DELETE /v1/jobs/{job}": OWNER | STAFF,
    "GET /v1/jobs/{job}/log": OWNER | STAFF,
    "GET /v1/jobs/{job}/events": OWNER | STAFF,
    "GET /v1/jobs/{job}/files": OWNER | STAFF,
    "GET /v1/jobs/{job}/tunnel": OWNER,
    "POST /v1/jobs/{job}/shell": OWNER,
    # Groups
    "POST /v1/groups": USERS,
    "GET /v1/groups": USERS,
    "GET /v1/groups/{group}": OWNER,
    "DELETE /v1/groups/{group}": OWNER,
    "POST /v1/groups/{group}/jobs": OWNER,
    "GET /v1/groups/{group}/jobs/{index}": OWNER,
    "GET /v1/groups/{group}/results": OWNER,
    "POST /v1/groups/{group}/retry": OWNER,
    # Volumes
    "GET /v1/volumes": USERS,
    "GET /v1/volumes/{volume}": OWNER,
    "DELETE /v1/volumes/{volume}": OWNER,
    "PUT /v1/volumes/{volume}/shares": OWNER,
    "DELETE /v1/volumes/{volume}/shares": OWNER,
    "POST /v1/volumes/{volume}/missing": OWNER,
    "POST /v1/volumes/{volume}/files": OWNER,
    "POST /v1/volumes/{volume}/pieces": OWNER,
    "POST /v1/volumes/{volume}/versions": OWNER,
    "GET /v1/volumes/{volume}/manifest": OWNER,
    "GET /v1/volumes/{volume}/packs/{pack}": OWNER,
    # A course, as its students see it
    "GET /v1/courses": USERS,
    "GET /v1/courses/{course}": MEMBERS,
    "GET /v1/assignments": USERS,
    "GET /v1/assignments/{name}": MEMBERS,
    "GET /v1/assignments/{name}/ranking": MEMBERS,
    "POST /v1/assignments/{name}/stamps": MEMBERS,
    "DELETE /v1/stamps/{stamp}": OWNER,
    "GET /v1/submissions": USERS,
    "GET /v1/submissions/{job}": OWNER | STAFF,
    "GET /v1/submissions/{job}/report": OWNER | STAFF,
    # A course, as its staff run it
    "GET /v1/assignments/{name}/submissions": STAFF,
    "GET /v1/courses/{course}/gradebook": STAFF,
    "GET /v1/courses/{course}/roster": STAFF,
    "GET /v1/courses/{course}/log": STAFF,
    "GET /v1/courses/{course}/assignments/{name}/file": STAFF,
    "GET /v1/courses/{course}/assignments/{name}/summary": STAFF,
    "GET /v1/courses/{course}/assignments/{name}/tests": STAFF,
    "GET /v1/courses/{course}/assignments/{name}/grades.csv": STAFF,
    "GET /v1/courses/{course}/assignments/{name}/export.zip": STAFF,
    "POST /v1/courses/{course}/assignments/{name}/canvas": STAFF,
    "POST /v1/courses/{course}/canvas/columns": STAFF,
    "GET /v1/courses/{course}/assignments/{name}/students/{user}/submissions": STAFF,
    "GET /v1/courses/{course}/submissions/{job}/source": STAFF,
    "GET /v1/courses/{course}/submissions/{job}/source/{index}": STAFF,
    "GET /v1/courses/{course}/submissions/{job}/source.zip": STAFF,
    "GET /v1/courses/{course}/submissions/{job}/diff": STAFF,
    "POST /v1/courses/{course}/assignments/{name}/extensions": STAFF,
    "POST /v1/courses/{course}/assignments/{name}/overrides": STAFF,
    "POST /v1/courses/{course}/assignments/{name}/regrade": STAFF,
    "POST /v1/courses/{course}/assignments/{name}/rerun": STAFF,
    "POST /v1/courses/{course}/assignments/{name}/trials/regrade": STAFF,
    "POST /v1/courses/{course}/trials/solution": INSTRUCTOR,
    "POST /v1/courses/{course}/trials/change": INSTRUCTOR,
    "POST /v1/courses/{course}/roster": INSTRUCTOR,
    "POST /v1/courses/{course}/invitations": INSTRUCTOR,
    "POST /v1/courses/{course}/attachments/needed": INSTRUCTOR,
    "POST /v1/courses/{course}/attachments": INSTRUCTOR,
    "POST /v1/courses/{course}/assignments": INSTRUCTOR,
    "POST /v1/courses/{course}/assignments/{name}/grades/publication": INSTRUCTOR,
    "POST /v1/courses/{course}/free-days": INSTRUCTOR,
    "POST /v1/courses/{course}/limits": INSTRUCTOR,
    "POST /v1/courses/{course}/archive": INSTRUCTOR,
}

QUERIES = {  # by a part of the route
    "POST /v1/check": {"course": "cs1"},
    "POST /v1/jobs": {"course": "cs1"},
    "/volumes/{volume}": {"owner": "owner"},
    "/shares": {"user": "owner"},
    "/pieces": {"digest": "0" * 64, "size": 1, "offset": 0},
    "/versions": {"base": 0},
}

BODIES = {
    "/extensions": {"user": "owner", "deadline": None},
    "/overrides": {"user": "owner", "score": None},
    "/stamps": {"digest": "0" * 64},
    "/regrade": {},
    "/rerun": {},
    "/publication": {},
    "/free-days": {"days": 0},
    "}/canvas": {"file": {"name": "grades.csv", "content": ""}},
}

ENDED = {"state": State.FAILED, "outcome": Outcome(state=State.FAILED, reason="", chunks=0), "ended_at": 2}
GROUP = Group(owner="owner", number=1, created_at=0)
JOB = records.job("owner", id=member_id(GROUP, 0), course="cs1", group=1, index=0, **ENDED)
HANDED_IN = records.job("owner", course="cs1", assignment="lab", **ENDED)
IN_PATHS = {"course": "cs1", "name": "lab", "user": "owner", "group": "1", "index": "0", "attempt": "1"}
IN_PATHS |= {
    "volume": "data",
    "pack": "0",
    "secret": "TOKEN",
    "wheel": "a.whl",
    "credential": "key",
    "stamp": "first",
    "code": "BBBB-BBBB",
}


async def fill(store):
    for name, roles in PEOPLE.items():
        await store.users.add(records.user(name, *(Membership(course=c, role=role) for c, role in roles.items())))
    await store.courses.add(Course(name="cs2"))
    await store.jobs.add_many([JOB, HANDED_IN])
    await store.groups.add(GROUP)
    await store.assignments.add(Assignment(course="cs1", name="lab"))
    credit = {"owner": "owner", "entrant": "user owner", "members": ("owner",), "grade": Grade(state="failed")}
    await store.submissions.add(
        Submission(id=HANDED_IN.id, course="cs1", assignment="lab", digest="", submitted_at=1, **credit)
    )
    await store.stamps.add(Stamp(id="first", course="cs1", assignment="lab", digest="", extras="", at=1, **credit))
    request, _ = await devices.request_key(store, "laptop", "")
    await store.device_requests.put(request.but(code=IN_PATHS["code"], access_key="asked"))
    await restore(store)


async def restore(store):
    """What a request may have taken away."""
    await store.courses.put(Course(name="cs1"))
    await store.credentials.put(Credential.of(await store.users.get(name="owner"), "key", "key", "hash"))
    await store.secrets.put(Secret(owner="owner", name="TOKEN", sealed="", set_at=0))
    volume = await volumes.create(store, "owner", "data")
    await store.volumes.put(volume.but(current=volume.current.but(tree="0" * 48)))


@pytest.fixture
async def store(tmp_path):
    async with open_store(Settings(data=tmp_path)) as store:
        await fill(store)
        yield store


@pytest.fixture
async def campus(store, tmp_path):
    async with open_campus(Settings(data=tmp_path), store) as campus:
        yield campus


def routes_of(campus):
    """From the router itself, so that a route that was added in any way is found. One static file stands for all."""
    paths = ((route.method, route.resource.canonical) for route in campus.client.app.router.routes())
    return {
        f"{method} {'/static' if path.startswith('/static/') else path}": (method, path)
        for method, path in paths
        if method != "HEAD"
    }


async def tried(campus, store, route, method, path, course="cs1"):
    """To whom it is open, and those of another course whose answer names something of cs1."""
    query = {name: value for part, some in QUERIES.items() if part in route for name, value in some.items()}
    body = next((body for part, body in BODIES.items() if route.endswith(part)), None)
    target = path.format(job=(HANDED_IN if "/submissions/" in path else JOB).id, **IN_PATHS | {"course": course})
    allowed, told = set(), set()
    for name in sorted(ANYONE, key=str):
        async with campus.request(name, method, target, params=query, json=body) as answer:
            if answer.status not in (401, 403, 404):
                allowed.add(name)
            if name not in MEMBERS and answer.content_type == "application/json":
                told |= {name} if re.search('"owner"|cs1|"lab"', await answer.text()) else set()
        if method != "GET" and answer.ok:
            await restore(store)
    return allowed, told


async def test_each_route_is_open_to_those_in_the_table_and_shows_nothing_to_another_course(campus, store):
    routes = routes_of(campus)
    assert routes.keys() == ALLOWED.keys(), "each route needs a row in the table"
    found = {route: await tried(campus, store, route, *request) for route, request in routes.items()}
    assert {route: outcome for route, outcome in found.items() if outcome != (ALLOWED[route], NO_ONE)} == {}


async def test_the_path_of_ones_own_course_leads_to_nothing_of_another(campus, store):
    routes = {route: request for route, request in routes_of(campus).items() if re.search(r"\{course}.*\{", route)}
    found = {route: await tried(campus, store, route, *request, course="cs2") for route, request in routes.items()}
    assert found == dict.fromkeys(routes, (NO_ONE, NO_ONE)) != {}
