"""What the cluster is told of a pod. What a job may do is set here."""

from pathlib import Path

from rai_executor.drivers import Mount, SandboxConfig
from rai_executor.drivers.kubernetes.api import Json
from rai_executor.drivers.kubernetes.helper import commands
from rai_executor.drivers.kubernetes.images import reference_of
from rai_executor.drivers.kubernetes.pods import labels, placement
from rai_executor.drivers.kubernetes.pods.labels import Network
from rai_executor.drivers.kubernetes.pods.template import read_template
from rai_executor.drivers.shell_files import shell_files
from rai_shared.models.jobs import Needs
from rai_shared.settings import Settings

JOB = "job"  # its container

_NO_SIDECAR = {"sidecar.istio.io/inject": "false"}  # a mesh's proxy would be a way out


class Manifests:
    def __init__(self, settings: Settings, executor: str) -> None:
        self._settings, self._template = settings, read_template(settings.kubernetes_pod_template)
        self._labels = labels.of_executor(executor) | {labels.HELPER_VERSION: commands.VERSION}

    def labels_for(self, network: Network) -> dict[str, str]:
        return self._template.metadata.labels | _NO_SIDECAR | self._labels | {labels.NETWORK: network}

    def of_sandbox(self, name: str, config: SandboxConfig, memory: int, lease: float) -> Json:
        pod = self._pod(name, Network.OPEN if config.network else Network.NONE, config.needs)
        spec, folders = pod["spec"], (*config.folders.values(), "control", "state")
        helper = self._helper(commands.CONTAINER, ["DAC_OVERRIDE"], "serve", round(lease))
        helper["volumeMounts"] = [_mount(folder, f"/rai/{folder}") for folder in folders]
        helper["volumeMounts"] += [  # by which it checks that they are there
            self._from_cache(each.cached.parent, f"/rai/cached-{number}")
            for number, each in enumerate(config.mounts)
            if each.cached
        ]
        # The job's comes first, so that the helper's lease does not run while a large image is pulled.
        spec["containers"] = [self._job(config, memory), helper]
        spec["hostname"] = config.node_name or "rai"
        mounted = {mount["name"] for mount in spec["containers"][0]["volumeMounts"]}
        spec["volumes"] = [
            *({"name": folder, "emptyDir": {}} for folder in folders),
            {"name": "shm", "emptyDir": {"medium": "Memory"}},  # its pages count as the job's memory
            *(
                {"name": volume, "persistentVolumeClaim": {"claimName": claim, "readOnly": True}}
                for claim, volume in self._claims().items()
                if volume in mounted
            ),
        ]
        if reference_of(config.image).auth:
            spec["imagePullSecrets"] = [{"name": name}, *spec["imagePullSecrets"]]
        if not config.network and self._settings.kubernetes_isolation == "interface":
            disconnect = self._helper("disconnect", ["NET_ADMIN"], "disconnect")
            spec["initContainers"] = [disconnect | {"volumeMounts": [_mount("state", "/rai/state")]}]
        return pod

    def of_beacon(self, name: str, lease: float) -> Json:
        """A canary's is the same."""
        pod = self._pod(name, Network.BEACON, Needs())
        helper = self._helper(commands.CONTAINER, [], "beacon", round(lease))
        pod["metadata"]["annotations"] |= {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
        pod["spec"]["containers"] = [helper | {"volumeMounts": [_mount("state", "/rai/state")]}]
        pod["spec"]["volumes"] = [{"name": "state", "emptyDir": {}}]
        return pod

    def _pod(self, name: str, network: Network, needs: Needs) -> Json:
        operators = self._template.spec
        spec = operators.model_dump() | {
            "affinity": placement.affinity(needs, operators.affinity),
            "tolerations": [*operators.tolerations, *placement.tolerations(needs)],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {"runAsUser": 0, "runAsGroup": 0, "seccompProfile": {"type": "RuntimeDefault"}},
        }
        if network is not Network.OPEN:  # a policy drops in silence, and each lookup would hang
            spec |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}
        annotations = dict(self._template.metadata.annotations)
        metadata = {"name": name, "labels": self.labels_for(network), "annotations": annotations}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def _job(self, config: SandboxConfig, memory: int) -> Json:
        reference = reference_of(config.image)
        return {
            "name": JOB,
            "image": reference.id,
            "imagePullPolicy": "Always" if reference.is_checked_each_time else "IfNotPresent",
            "command": ["/bin/sh", "-c", _literal(shell_files("kubernetes/helper/launcher.sh"))],
            "workingDir": "/build",
            # CUDA images say `all`, which shows every GPU of a node whose default runtime is NVIDIA's.
            "env": [] if config.gpu_count else [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
            "tty": config.terminal,
            "stdin": config.terminal,
            "resources": placement.job_resources(config, memory),
            "securityContext": _confinement(config.capabilities),
            "volumeMounts": [
                _mount("src", "/src"),
                _mount("build", "/build"),
                _mount("shm", "/dev/shm"),
                _mount("control", "/.rai", readOnly=True),
                *([_mount("staff", "/staff", readOnly=True)] if config.grades else []),
                *self._data_set_mounts(),
                *(self._further_mount(config, mount) for mount in config.mounts),
            ],
        }

    def _helper(self, name: str, capabilities: list[str], *command: object) -> Json:
        script = shell_files("pack.sh", "hardware.sh", "kubernetes/helper/helper.sh")
        return {
            "name": name,
            "image": self._settings.kubernetes_helper_image,
            "imagePullPolicy": "IfNotPresent",
            "command": [_literal(word) for word in commands.command_line(*command)],
            "env": [{"name": commands.VARIABLE, "value": _literal(script)}],
            "resources": placement.helper_resources(),
            "securityContext": _confinement(capabilities),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }

    def _claims(self) -> dict[str, str]:
        """The volume of each. A pod that lists a claim twice never starts."""
        sources = *self._settings.kubernetes_datasets.values(), self._settings.kubernetes_cache_claim
        claims = {source.partition("/")[0] for source in sources if source}
        return {claim: f"data-{number}" for number, claim in enumerate(sorted(claims))}

    def _data_set_mounts(self) -> list[Json]:
        sources = {name: source.partition("/") for name, source in self._settings.kubernetes_datasets.items()}
        return [
            _mount(self._claims()[claim], f"/data/{name}", readOnly=True, subPath=folder)
            for name, (claim, _, folder) in sources.items()
        ]

    def _further_mount(self, config: SandboxConfig, mount: Mount) -> Json:
        if mount.cached:
            return self._from_cache(mount.cached, mount.path)
        return _mount(config.folders[mount.path], mount.path, readOnly=not mount.writable)

    def _from_cache(self, folder: Path, path: str) -> Json:
        volume = self._claims()[self._settings.kubernetes_cache_claim or ""]
        within = folder.relative_to(self._settings.kubernetes_cache_folder or "")
        return _mount(volume, path, readOnly=True, subPath=str(within))


def _mount(volume: str, path: str, **options: object) -> Json:
    return {"name": volume, "mountPath": path, **options}


def _confinement(capabilities: list[str]) -> Json:
    return {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"], "add": capabilities}}


def _literal(text: str) -> str:
    """The kubelet expands `$(NAME)` and `$$` in a command or a variable."""
    return text.replace("$", "$$")
