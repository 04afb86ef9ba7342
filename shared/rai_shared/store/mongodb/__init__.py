"""The store of a cluster: MongoDB, by single-document writes only, so that it needs no replica set.

Motor is deprecated upstream. It stays inside this package, on calls that PyMongo's async client shares.
"""

import contextlib
from collections.abc import AsyncIterator

from motor.motor_asyncio import AsyncIOMotorClient
from pymongo.errors import ConfigurationError

from rai_shared.errors import Misconfigured
from rai_shared.store import Store
from rai_shared.store.collection import Collection, R, Schema
from rai_shared.store.mongodb.calls import Document, MotorDatabase, sent
from rai_shared.store.mongodb.collection import MongoCollection
from rai_shared.store.mongodb.deployment import MongoDeployment
from rai_shared.store.mongodb.jobs import MongoJobs
from rai_shared.store.mongodb.migrations import migrate
from rai_shared.store.mongodb.results import MongoExpiry, MongoOutput
from rai_shared.store.mongodb.submissions import MongoSubmissions
from rai_shared.store.mongodb.users import MongoUsers
from rai_shared.store.ports import Database


@contextlib.asynccontextmanager
async def open_mongodb(url: str) -> AsyncIterator[Store]:
    try:
        client: AsyncIOMotorClient[Document] = AsyncIOMotorClient(
            url, journal=True, serverSelectionTimeoutMS=3000, connectTimeoutMS=3000, socketTimeoutMS=20_000
        )
    except (ConfigurationError, ValueError) as error:
        raise Misconfigured(f"RAID_MONGO_URL is not a MongoDB address: {error}") from None
    with contextlib.closing(client):
        await sent(migrate(database := client.get_default_database("rai")))
        yield await Store.on(_Mongo(database))


class _Mongo(Database):
    def __init__(self, database: MotorDatabase) -> None:
        self._database = database
        self.jobs, self.submissions = MongoJobs(database.jobs), MongoSubmissions(database)
        self.output, self.expiry = MongoOutput(database.output), MongoExpiry(database.blobs)
        self.users, self.deployment = MongoUsers(database), MongoDeployment(database.facts)

    def collection(self, schema: Schema[R]) -> Collection[R]:
        return MongoCollection(self._database, schema)

    async def check(self) -> None:
        await sent(self._database.command("ping"))

    async def drop_journal(self) -> None:
        """The server does that by itself."""
