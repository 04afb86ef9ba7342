"""The operator's repository, by which the images of setups reach an engine that can only pull."""

from typing import NamedTuple, Self

from rai_executor.drivers import RegistryAuth
from rai_shared.models.images import repository_of
from rai_shared.settings import Settings


class SetupRegistry(NamedTuple):
    repository: str | None
    auth: RegistryAuth | None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        username, _, password = (settings.setup_login.get_secret_value() if settings.setup_login else "").partition(":")
        return cls(settings.setup_repository, RegistryAuth(username, password) if username else None)

    def name_for(self, namespace: str, image_id: str) -> str:
        """By its content, so that no cache holds another image under this name."""
        return f"{self.repository}:{namespace}-{image_id.removeprefix('sha256:')}"

    def login_for(self, name: str) -> RegistryAuth | None:
        """Another executor may have chosen the name, and with it the registry."""
        return self.auth if self.repository and repository_of(name) == repository_of(self.repository) else None
