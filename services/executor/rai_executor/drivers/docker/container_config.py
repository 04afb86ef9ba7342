"""What the engine is told of a job's container. What a job may do is set here."""

from rai_executor.drivers import SandboxConfig
from rai_executor.drivers.docker.api import Json
from rai_executor.drivers.docker.gpus.access import GpuAccess, gpu_access
from rai_executor.drivers.docker.host import GPUS_LABEL, Host
from rai_executor.drivers.environment import environment_for

# Docker 29 starts at 1,024. The shell raises it, since an engine refuses to start a container above its own hard limit.
RAISE_OPEN_FILES = 'ulimit -Sn "$(ulimit -Hn)" 2>/dev/null'
# A container may start before its job is known, so it waits for a line that says that its script is in place.
_LAUNCHER = "read -r _ || exit; . /.rai/supervisor"


def container_config(config: SandboxConfig, host: Host, memory: int, mounts: list[Json], network: str | None) -> Json:
    """`network` is its job's own, if it is a node."""
    access = gpu_access(config.gpus, host.machine, host.info, host.settings.runtime)
    environment = environment_for(config, host.machine.architecture) | {
        "NVIDIA_VISIBLE_DEVICES": access.visible_devices
    }
    # A name server that is not there, or the engine's own would carry the job's questions to the host's.
    on_network = {"NetworkMode": network, "Dns": ["127.0.0.1"]} if network else {}
    gpus = {GPUS_LABEL: ",".join(config.gpus)} if config.gpus else {}
    return {
        "Image": config.image.id,
        "Entrypoint": ["/bin/sh", "-c", f"{RAISE_OPEN_FILES}; {_LAUNCHER}"],
        "Cmd": [],
        "User": "0:0",
        "WorkingDir": "/build",
        "Hostname": config.node_name or "rai",
        "Env": [f"{name}={value}" for name, value in environment.items()],
        "Tty": config.terminal,
        "OpenStdin": True,
        "StdinOnce": True,  # a waiting shell ends when its executor dies
        "Healthcheck": {"Test": ["NONE"]},
        # Beyond NetworkMode `none`, this skips the engine's network set-up, which is half of a start.
        "NetworkDisabled": not (config.network or config.node_name),
        "Labels": host.labels | gpus,
        "HostConfig": _host_config(config, host, memory, access) | {"Mounts": mounts} | on_network,
    }


def _host_config(config: SandboxConfig, host: Host, memory: int, access: GpuAccess) -> Json:
    return {
        "NetworkMode": host.settings.job_network if config.network else "none",
        "DeviceRequests": access.device_requests,
        "Runtime": access.runtime,
        "Init": True,
        "CapDrop": ["ALL"],
        "CapAdd": config.capabilities,
        "SecurityOpt": ["no-new-privileges"],
        "Memory": memory,
        "MemorySwap": memory,  # memory and swap together, so no swap
        "ShmSize": memory,  # its pages count as the job's memory
        "OomScoreAdj": 500,  # a machine that is short of memory loses a job, not a service
        "NanoCpus": min(config.cores or host.cores, host.cores) * 10**9,
        "PidsLimit": config.processes,
        "Ulimits": [{"Name": "fsize", "Soft": config.disk, "Hard": config.disk}],
        "LogConfig": {"Type": "none"},  # the engine would keep all of an endless output
    }
