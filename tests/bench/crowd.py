"""Many users at once, over HTTP, each with one uploaded source."""

import asyncio
import contextlib
import resource

import aiohttp
import yaml

from rai_admin.bootstrap.adapters import open_store
from rai_admin.commands.users import add_user, new_user
from rai_shared.models.users import Membership
from rai_shared.settings import Settings
from tests.bench.timing import COMMAND
from tests.harness.clients import basic, spec_of, tar_of


class Member:
    def __init__(self, session, profile):
        self._session, self._keys = session, basic(profile["access_key"], profile["secret_key"])
        self._source = None

    async def upload(self):
        self._source = await self._create("/v1/sources", data=tar_of({"rai_build.yml": spec_of(COMMAND)}))

    async def submit(self, **options):
        return await self._create("/v1/jobs", json={"source": self._source, **options})

    async def cancel(self, job_id):
        (await self._session.delete(f"/v1/jobs/{job_id}", headers=self._keys, raise_for_status=True)).release()

    def events(self, job_id):
        return self._session.get(f"/v1/jobs/{job_id}/events", headers=self._keys, raise_for_status=True)

    async def _create(self, path, **body):
        async with self._session.post(path, headers=self._keys, **body) as response:
            assert response.status == 201, await response.text()
            return (await response.json())["id"]


@contextlib.asynccontextmanager
async def crowd(service, size):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    settings = Settings(**service.settings)
    async with open_store(settings) as store:
        users = (new_user(f"member{number}", Membership(course="default")) for number in range(size))
        profiles = [await add_user(store, settings, user) for user in users]
    async with aiohttp.ClientSession(service.url, connector=aiohttp.TCPConnector(limit=0)) as session:
        members = [Member(session, yaml.safe_load(profile)["profile"]) for profile in profiles]
        await asyncio.gather(*(member.upload() for member in members))
        yield members
