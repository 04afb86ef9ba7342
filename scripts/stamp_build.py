"""A hatchling hook that records when the wheel was built, for `rai buildtime`."""

import os
import tempfile
import time
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StampBuild(BuildHookInterface):  # type: ignore[type-arg]  # its parameters vary by release
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        built = time.gmtime(float(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
        with tempfile.NamedTemporaryFile("w", delete=False) as stamp:
            stamp.write(time.strftime("%Y-%m-%dT%H:%M:%SZ", built))
        os.chmod(stamp.name, 0o644)
        self._stamp = stamp.name
        build_data["force_include"][stamp.name] = "rai_client/buildtime.txt"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            os.unlink(self._stamp)
