"""RAI's client: a library, and the `rai` command on top of it. Both run on Python 3.9 and on Windows.

    from rai_client import Client

    job = Client().submit("my-project").wait()
    print(job.state, job.log().decode())

Most of a short run is imports, so what only some commands need is imported where it is used.
"""

import importlib
from typing import TYPE_CHECKING

from rai_client.errors import Failure, Refused
from rai_client.reporter import Reporter
from rai_client.version import __version__

__all__ = ["Client", "Event", "Failure", "Group", "Job", "Refused", "Reporter", "Result", "Volume", "__version__"]

if TYPE_CHECKING:
    from rai_client.api.client import Client
    from rai_client.api.events import Event
    from rai_client.api.group import Group
    from rai_client.api.job import Job
    from rai_client.api.results import Result
    from rai_client.api.volumes import Volume
else:
    _MODULES = {
        "Client": "client",
        "Event": "events",
        "Group": "group",
        "Job": "job",
        "Result": "results",
        "Volume": "volumes",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"rai_client.api.{_MODULES[name]}"), name)

    def __dir__():
        return [*globals(), *_MODULES]
