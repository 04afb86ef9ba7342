"""The client, with this service's address built in: as one file, and for pip. None of it needs keys."""

from collections.abc import Callable
from typing import NamedTuple

from aiohttp import web

from rai_gateway.api.presenter import Presenter
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_shared.errors import Refusal

_BYTES = "application/octet-stream"


class ClientFiles(NamedTuple):
    """Each is made for an address."""

    pyz_for: Callable[[str], bytes]
    wheel_for: Callable[[str], bytes]
    wheel_name: str


class ClientRoutes:
    def __init__(self, files: ClientFiles, show: Presenter) -> None:
        self._files, self._show = files, show

    @route("GET", "/rai.pyz", Action.VISIT, produces={_BYTES: "The client."})
    async def client(self, call: Call) -> web.Response:
        """The client as one file for Python 3.9 or newer, with this service's address built in."""
        return self._download(call, "rai.pyz", self._files.pyz_for)

    @route("GET", "/python/rai-client/", Action.VISIT, produces={"text/html": "A link to the wheel."})
    async def index(self, call: Call) -> web.Response:
        """The one page of a package index, for `pip install --index-url .../python rai-client`."""
        name = self._files.wheel_name
        page = f'<!DOCTYPE html>\n<title>rai-client</title>\n<a href="{name}">{name}</a>\n'
        return web.Response(text=page, content_type="text/html")

    @route("GET", "/python/rai-client/{wheel}", Action.VISIT, produces={_BYTES: "The wheel."})
    async def wheel(self, call: Call) -> web.Response:
        """The Python library and the `rai` command, with this service's address built in."""
        if call["wheel"] != (name := self._files.wheel_name):
            raise Refusal(404, f"This service has only {name}. Install `rai-client` without a version.")
        return self._download(call, name, self._files.wheel_for)

    def _download(self, call: Call, name: str, content_for: Callable[[str], bytes]) -> web.Response:
        return web.Response(
            body=content_for(self._show.public_url(call.request)),
            content_type=_BYTES,
            # The address may come from the asker's headers, so no cache may hand this copy to anyone else.
            headers={"Cache-Control": "no-store", "Content-Disposition": f'attachment; filename="{name}"'},
        )
