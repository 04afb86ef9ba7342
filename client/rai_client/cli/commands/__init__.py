"""The commands of `rai`. Each module is imported when it is first used, so that a run pays only for its own."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rai_client.cli.commands import (  # noqa: F401
        about,
        account,
        bench,
        completion,
        condor,
        course,
        grade,
        init,
        queries,
        results,
        run,
        running_job,
        secrets,
        shell,
        staff,
        staff_files,
        staff_grading,
        sweep,
        volumes,
    )
else:

    def __getattr__(name):
        if name.startswith("_"):
            raise AttributeError(name)
        return importlib.import_module(f"{__name__}.{name}")
