"""What the engine's builder is given, to derive an image from a base by a job's script."""

import copy
import tarfile
from typing import IO

from rai_executor.drivers import SandboxConfig, Script
from rai_executor.drivers.archives import tar_of_tree
from rai_executor.drivers.docker.images.build_context import PINNED_DOCKERFILE, add_text
from rai_executor.drivers.environment import exports_for
from rai_executor.drivers.shell_files import shell_files
from rai_executor.sources.tree import Tree

_INSTRUCTIONS = """\
FROM {base}
COPY root /
USER 0
RUN ["/bin/sh", "/.rai/derive"]
"""


def write_context(file: IO[bytes], config: SandboxConfig, architecture: str, tree: Tree, script: Script) -> None:
    """It blocks. A job's own /src and /.rai cover what this leaves in the image."""
    in_src = copy.copy(tree)
    in_src.entries = [entry._replace(path=f"root/src/{entry.path}") for entry in tree.entries]
    file.writelines(tar_of_tree(in_src))
    file.seek(0)
    with tarfile.open(fileobj=file, mode="a") as tar:
        add_text(tar, PINNED_DOCKERFILE, _INSTRUCTIONS.format(base=config.image.id).encode())
        start = exports_for(config, architecture) + shell_files("docker/images/derive.sh")
        for name, text in {**script.files, "derive": start}.items():
            add_text(tar, f"root/.rai/{name}", text.encode())
