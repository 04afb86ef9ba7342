"""The script that `sbatch` is given. Of what a user wrote, it holds only the paths of the job's mounts, quoted."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from rai_executor.drivers import SandboxConfig
from rai_executor.drivers.shell_files import shell_files
from rai_executor.drivers.slurm.images import sif_of
from rai_executor.drivers.slurm.node import container

# Its folder may not be on the node yet when it starts, and a login node's ulimits are not meant for jobs.
OPTIONS = "--no-requeue", "--export=ALL", "--propagate=NONE", "--chdir=/", "--output=/dev/null", "--error=/dev/null"


def batch_script(
    config: SandboxConfig,
    folder: Path,
    tar_sizes: Mapping[str, int],
    operators_folders: Mapping[str, Path],
    setup: str | None,
    lease: float,
) -> str:
    variables = {
        "folder": folder,
        "image": sif_of(config.image).file,
        "setup": setup or "",
        "lease": round(lease),
        "disk_limit": config.disk,
        "has_terminal": config.terminal or "",
        "has_gpus": config.gpu_count or "",
    }
    return "\n".join(
        [
            "#!/bin/bash --login" if setup else "#!/bin/bash",  # only a login shell has `module`
            *(f"{name}={shlex.quote(str(value))}" for name, value in variables.items()),
            f"declare -A tar_sizes=({' '.join(f'[{name}]={size}' for name, size in tar_sizes.items())})",
            f"folders=({shlex.join(config.folders.values())})",
            f"to_save=({shlex.join(config.folders[mount.path] for mount in config.mounts if mount.writable)})",
            f"read_only=({shlex.join(container.read_only_mounts(config, operators_folders).values())})",
            f"apptainer_arguments=({shlex.join(container.apptainer_arguments(config, operators_folders))})",
            shell_files("pack.sh", "hardware.sh", "slurm/node/batch.sh"),
            "",
        ]
    )
