"""One policy answers who may do what, and every route asks it."""

import re

import aiohttp
import pytest
from aiohttp.test_utils import TestClient, TestServer

from rai_admin.bootstrap.adapters import open_store
from rai_gateway.auth import policy
from rai_gateway.auth.policy import Action, Caller, allows
from rai_gateway.service import Gateway
from rai_shared.bus.memory import MemoryBus
from rai_shared.crypto.links import Signer
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment, Submission
from rai_shared.models.jobs import Group
from rai_shared.models.users import STAFF, User, hash_secret
from rai_shared.settings import Settings
from tests.harness import records
from tests.harness.clients import basic

ADA, BO, TA = (
    User(name=name, access_key=name, secret_hash=hash_secret("secret"), role=role)
    for name, role in [("ada", "student"), ("bo", "student"), ("ta", "staff")]
)
JOB = records.job("ada")
SUBMISSION = Submission(
    id=JOB.id, assignment="lab", owner="ada", entrant="team t", members=("ada", "bo"), digest="", submitted_at=1
)
IN_PATHS = {"job": JOB.id, "name": "lab", "group": "1", "index": "0", "attempt": "1", "volume": "data", "pack": "0"}
IN_PATHS |= {"secret": "TOKEN", "wheel": "a.whl", "course": "default", "user": "ada", "credential": "key", "code": "a"}
IN_PATHS |= {"stamp": "a"}
REFUSED = 418


@pytest.fixture
async def gateway(tmp_path):
    """Its archiver's address is that of a server of the test's own, which has no routes."""
    async with open_store(Settings(data=tmp_path)) as store, TestServer(aiohttp.web.Application()) as archiver:
        await store.users.add(ADA)
        await store.jobs.add(JOB)
        await store.groups.add(Group(owner="ada", number=1, created_at=0))
        await store.assignments.add(Assignment(name="lab"))
        await store.submissions.add(SUBMISSION)
        settings = Settings(data=tmp_path, archiver_url=str(archiver.make_url("")))
        async with aiohttp.ClientSession() as session:
            app = Gateway(settings, store, MemoryBus(), Signer("key"), session, client=None).app()
            async with TestClient(TestServer(app), headers=basic("ada", "secret")) as client:
                yield client


async def answers_of(gateway, only=""):
    """By walking the router itself, so that a route that was added in any way is found."""
    statuses = {}
    for route in gateway.app.router.routes():
        if re.search(only, path := route.resource.canonical):
            async with gateway.request(route.method, path.format(**IN_PATHS)) as response:
                statuses[route.method, path] = response.status
    return statuses


async def test_every_route_asks_the_policy(gateway, monkeypatch):
    monkeypatch.setattr(policy, "refusal", lambda *question: Refusal(REFUSED, "No."))
    statuses = await answers_of(gateway)
    assert len(statuses) > 50
    assert [route for route, status in statuses.items() if status != REFUSED] == []


async def test_a_route_that_names_a_job_or_a_group_asks_about_that_one(gateway, monkeypatch):
    monkeypatch.setattr(policy, "refusal", lambda caller, action, resource=None: resource and Refusal(404, "No."))
    statuses = await answers_of(gateway, only=r"^/v1/(?!builds/).*\{(job|group)}")  # a link carries its own right
    assert len(statuses) > 10
    assert [route for route, status in statuses.items() if status != 404] == []


@pytest.mark.parametrize(
    ("action", "resource", "allowed"),
    [
        (Action.READ, JOB, {"ada", "ta"}),
        (Action.READ_VARIABLES, JOB, {"ada"}),
        (Action.READ_VARIABLES, JOB.but(owner=STAFF), set()),
        (Action.READ_VARIABLES, JOB.but(owner=STAFF, work=JOB.work.but(grades=True)), {"ta"}),
        (Action.CANCEL, JOB, {"ada", "ta"}),
        (Action.SUBMIT, Group(owner="ada", number=1, created_at=0), {"ada"}),
        (Action.READ, SUBMISSION, {"ada", "bo", "ta"}),
        (Action.READ, SUBMISSION.but(rerun_of="first"), {"ta"}),
        (Action.ENTER, JOB, {"ada"}),
        (Action.ENTER, JOB.but(assignment="lab"), set()),
        (Action.SUPERVISE, None, {"ta"}),
    ],
)
def test_who_may(action, resource, allowed):
    assert {user.name for user in (ADA, BO, TA) if allows(Caller(user, "keys"), action, resource)} == allowed


@pytest.mark.parametrize(
    ("caller", "allowed"),
    [
        (None, "VISIT"),
        (Caller(TA, "ticket"), "VISIT SIGN_IN"),
        (Caller(TA, "read"), "VISIT SIGN_OUT READ READ_VARIABLES CANCEL SUPERVISE SEE_FLEET"),
        (
            Caller(TA, "full"),
            "VISIT SIGN_OUT MANAGE_ACCOUNT READ READ_VARIABLES CANCEL SUBMIT WRITE MANAGE SUPERVISE EXPORT GRADE TEACH "
            "SEE_FLEET",
        ),
        (
            Caller(TA, "keys"),
            "VISIT SIGN_IN SIGN_OUT MANAGE_ACCOUNT READ READ_VARIABLES CANCEL SUBMIT ENTER WRITE MANAGE "
            "INVITE_BROWSER SUPERVISE EXPORT GRADE TEACH SEE_FLEET",
        ),
    ],
)
def test_what_each_credential_is_good_for(caller, allowed):
    assert [action.name for action in Action if allows(caller, action)] == allowed.split()


def test_a_name_in_a_team_gives_nothing_to_an_account_that_has_not_joined_the_course():
    assert not allows(Caller(BO.but(memberships=()), "keys"), Action.READ, SUBMISSION)


async def test_no_two_models_share_a_name_which_would_leave_the_openapi_document_pointing_at_neither(gateway):
    text = await (await gateway.get("/v1/openapi.yaml")).text()
    assert {
        name for name in re.findall(r"#/components/schemas/([\w-]+)", text) if f"\n    {name}:" not in text
    } == set()
