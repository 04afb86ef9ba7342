"""What Apptainer is told of a job's container. All jobs share one account, so this is all that parts them."""

import csv
import io
import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from rai_executor.drivers import SandboxConfig
from rai_executor.drivers.environment import exports_for
from rai_executor.drivers.shell_files import shell_files
from rai_executor.drivers.slurm.images import sif_of

USUAL_MOUNTS = "/src", "/build", "/dev/shm", "/.rai"

# Descriptor 3 is the job's stderr and 4 tells that it has started, so that Apptainer's own words stay apart.
# It enters /build only once the clock runs: with an empty entry in LD_LIBRARY_PATH, a shell loads libraries from there.
_LAUNCHER = """echo >&4; exec 4>&-; read -r _ || exit; cd /build; unset OLDPWD
if [ -t 1 ]; then exec 2>&1 3>&-; else exec 2>&3 3>&-; fi
. /.rai/environment; { /bin/sh /.rai/spawner; } </dev/null >/dev/null 2>&1; . /.rai/supervisor"""

# A key ring may hold the account's Kerberos tickets. The rest are ways into the kernel that Docker closes too.
_REFUSED_CALLS = ["add_key", "keyctl", "request_key", "bpf", "perf_event_open", "userfaultfd", "syslog"]
_REFUSED_CALLS += ["io_uring_setup", "io_uring_enter", "io_uring_register", "setns", "open_by_handle_at"]
_GPU_LIBRARIES = "/.singularity.d/libs"
_APPTAINERS_VARIABLES = [
    f"{prefix}_{name}"
    for prefix in ("APPTAINER", "SINGULARITY")
    for name in ("APPNAME", "BIND", "COMMAND", "CONTAINER", "ENVIRONMENT", "NAME", "NO_EVAL")
]


def writable_mounts(config: SandboxConfig) -> dict[str, str]:
    """By their paths in the job, folders of the node's scratch folder."""
    paths = "/src", "/build", *(mount.path for mount in config.mounts if mount.writable)
    return {"/dev/shm": "shm"} | {path: config.folders[path] for path in paths}


def read_only_mounts(config: SandboxConfig, operators_folders: Mapping[str, Path]) -> dict[str, str]:
    """Likewise, or folders that the nodes share."""
    mounts = {each.path: each.cached or config.folders[each.path] for each in config.mounts if not each.writable}
    own = {"/.rai": "control"} | ({"/staff": "staff"} if config.grades else {})
    return own | {path: str(folder) for path, folder in {**operators_folders, **mounts}.items()}


def apptainer_arguments(config: SandboxConfig, operators_folders: Mapping[str, Path]) -> list[str]:
    """It runs as root of a user namespace that batch.sh has made, as it would with `--fakeroot`."""
    return [
        *("exec", "--containall", "--no-init", "--no-eval", "--no-umask", "--hostname=rai", "--pwd=/"),
        *("--no-mount=home,cwd,tmp,hostfs,bind-paths", "--overlay=overlay"),
        *("--no-privs", f"--add-caps={','.join(config.capabilities)}", "--security=seccomp:control/seccomp.json"),
        *([] if config.network else ["--net", "--network=none"]),
        *(["--nv"] if config.gpu_count else []),
        *(_mount(source, target) for target, source in writable_mounts(config).items()),
        *(_mount(source, target, "ro") for target, source in read_only_mounts(config, operators_folders).items()),
        *(str(sif_of(config.image).file), "/bin/sh", "-c", _LAUNCHER),
    ]


def control_files(config: SandboxConfig) -> dict[str, str]:
    """For /.rai, beside the job's script."""
    refusal = {"names": _REFUSED_CALLS, "action": "SCMP_ACT_ERRNO"}
    return {
        "seccomp.json": json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [refusal]}),
        "spawner": shell_files("slurm/processes/spawner.sh"),
        "environment": "\n".join([*_as_the_image_says(config), *_as_on_docker(config), ""]),
    }


def _as_the_image_says(config: SandboxConfig) -> list[str]:
    """Apptainer adds variables, and loses all of the image's if one holds a backquote."""
    own = [each for each in config.image.environment if re.match(r"[A-Za-z_]\w*=", each, re.ASCII)]
    return [
        f'unset PS1 PROMPT_COMMAND {" ".join(_APPTAINERS_VARIABLES)}; [ "$LANG" != C ] || unset LANG',
        f"LD_LIBRARY_PATH=${{LD_LIBRARY_PATH%{_GPU_LIBRARIES}}}; LD_LIBRARY_PATH=${{LD_LIBRARY_PATH%:}}",
        *(f"command export {shlex.quote(variable)} 2>/dev/null" for variable in own),
        exports_for(config, config.image.architecture),
        f"LD_LIBRARY_PATH=$LD_LIBRARY_PATH:{_GPU_LIBRARIES}" if config.gpu_count else "",
    ]


def _as_on_docker(config: SandboxConfig) -> list[str]:
    """Root is the container's only user, so tar and apt must not try to use another."""
    processes = config.processes
    return [
        "export HOSTNAME=rai TAR_OPTIONS=--no-same-owner; umask 22",
        f'{{ ulimit -f {config.disk // 512}; ulimit -Sn "$(ulimit -Hn)"',
        f"ulimit -u {processes} || ulimit -p {processes}",
        "echo 500 >/proc/self/oom_score_adj",  # so that the kernel kills the job, and not the batch script
        r"printf '127.0.0.1 localhost rai\n::1 localhost\n' >/etc/hosts",
        """echo 'APT::Sandbox::User "root";' >/etc/apt/apt.conf.d/00rai; } 2>/dev/null""",
    ]


def _mount(source: str, target: str, *options: str) -> str:
    """As CSV, by which a path may hold a comma."""
    csv.writer(fields := io.StringIO(), lineterminator="").writerow([f"src={source}", f"dst={target}", *options])
    return f"--mount=type=bind,{fields.getvalue()}"
