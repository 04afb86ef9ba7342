"""The operator's settings. Each is a flag of `raid`, a `RAID_*` variable and a key of the YAML file."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict
from yarl import URL

from rai_shared.models.fleet import OnDemand
from rai_shared.models.hardware import GpuKind, architecture_named, generation_named
from rai_shared.models.images import STOCK_IMAGE, image_named, version_of
from rai_shared.models.jobs import MIN_SIZE, MIN_TIME
from rai_shared.units import DAY, GIB, HOUR, KIB, MIB, MINUTE, parse_duration, parse_size


class HostPort(NamedTuple):
    host: str
    port: int

    def url(self, scheme: str = "http") -> str:
        return str(URL.build(scheme=scheme, host=self.host, port=self.port))


def _host_and_port(text: str) -> HostPort:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not an address; write it like 127.0.0.1:8640")
    return HostPort(host.strip("[]") or "127.0.0.1", int(port))


def _web_address(text: str) -> str:
    if URL(text).scheme not in ("http", "https") or not URL(text).host:
        raise ValueError(f"{text!r} is not a URL; write it like https://rai.example.edu")
    return text.rstrip("/")


def _secure_address(text: str) -> str:
    url = URL(_web_address(text))
    if url.scheme != "https" and url.host not in ("localhost", "127.0.0.1", "::1"):
        raise ValueError(f"{text!r} is not encrypted; use https")
    return text


def _repository(text: str) -> str:
    if version_of(image_named(text)):
        raise ValueError(f"{text!r} has a tag or a digest; write it like registry.example.edu/rai/setups")
    return text


def _login(text: SecretStr) -> SecretStr:
    if ":" not in text.get_secret_value():
        raise ValueError("write it as USER:PASSWORD")
    return text


def _a_week_or_more(seconds: float) -> float:
    if seconds < 7 * DAY:
        raise ValueError("a week's GPU-hours are counted from these records, so give 7d or more")
    return seconds


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _pairs(text: str) -> dict[str, str]:
    if not all("=" in item for item in _items(text)):
        raise ValueError(f"{text!r} is not a list of pairs; write it like name=value,other=value")
    return dict(item.split("=", 1) for item in _items(text))


def _from_text(parse: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _setting(default: Any, description: str, **checks: Any) -> Any:
    return Field(default, description=description, **checks)


Size = Annotated[int, _from_text(parse_size), Field(le=1 << 50)]
Seconds = Annotated[float, _from_text(parse_duration), Field(ge=MIN_TIME, le=3650 * DAY)]
JobSize = Annotated[Size, Field(ge=MIN_SIZE)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")]
ImageName = Annotated[str, AfterValidator(image_named)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
SecureAddress = Annotated[str, AfterValidator(_secure_address)]
Listed, Paired = _from_text(_items), _from_text(_pairs)
FullPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="RAID_", env_ignore_empty=True, enable_decoding=False, extra="forbid", frozen=True
    )

    # Where things are
    data: FullPath = _setting("~/.local/share/rai", "the folder for the store, the blobs and jobs' files")
    store: FullPath | None = _setting(None, "the folder for SQLite, if the data folder is on a network file system")
    listen: Annotated[HostPort, _from_text(_host_and_port)] | None = _setting(
        None, "host:port; loopback and 8640 (gateway), 8641 (archiver), 8642 (scheduler) or any (executor)"
    )
    public_url: WebAddress | None = _setting(None, "the gateway's address as users reach it")
    tls_cert: FullPath | None = _setting(None, "the gateway's certificate chain (PEM); turns TLS on")
    tls_key: FullPath | None = _setting(None, "its private key, unless that is in the same file")
    amqp_url: SecretStr | None = _setting(None, "RabbitMQ; unset means in-process")
    mongo_url: SecretStr | None = _setting(None, "MongoDB; unset means SQLite in the data folder")
    archiver_url: WebAddress = _setting("http://127.0.0.1:8641", "where gateways and executors reach archivers")
    gateway_url: WebAddress | None = _setting(
        None, "where executors reach this gateway; unset means the address at which it took the user's connection"
    )
    s3_url: str | None = _setting(None, "s3://bucket/prefix for blobs; unset means the data folder")
    s3_endpoint: WebAddress | None = _setting(None, "the S3 service, unless it is Amazon's")
    s3_region: str | None = _setting(None, "its region")
    s3_access_key: str | None = _setting(None, "its access key; unset means the usual AWS sources")
    s3_secret_key: SecretStr | None = _setting(None, "its secret key")
    signing_key: SecretStr | None = _setting(None, "signs links; unset means one in the store", min_length=32)
    log_level: Literal["debug", "info", "warning", "error"] = _setting("info", "how much to log")

    # Campus sign-in
    oidc_issuer: SecureAddress | None = _setting(None, "an OpenID Connect provider; unset means invitations")
    oidc_client_id: str | None = _setting(None, "what the provider calls this service")
    oidc_client_secret: SecretStr | None = _setting(None, "the secret that goes with that; unset for a public client")
    oidc_claim: str = _setting("email", "the claim that is looked up: `email` as an address, any other as a user name")
    oidc_domain: str | None = _setting(None, "such as example.edu; the claim NAME@example.edu then means the user NAME")
    oidc_scopes: Annotated[tuple[str, ...], Listed] = _setting(("email", "profile"), "asked for beside `openid`")

    # What a job may have. `raid user set` overrides some of these for one user.
    default_image: ImageName = _setting(STOCK_IMAGE, "for specs that name none")
    allowed_images: Annotated[tuple[str, ...], Listed] = _setting((), "patterns such as nvidia/*; none allows all")
    network: bool = _setting(False, "let jobs ask for the network")
    build: bool = _setting(False, "let jobs build and push images, and use `commands.setup`")
    build_network: bool = _setting(True, "give image builds and `commands.setup` the network")
    profiling: bool = _setting(False, "give GPU jobs the capabilities that profilers need, which weakens the sandbox")
    shell: bool = _setting(True, "let users into their own running jobs: `rai shell`, `exec`, `cp` and `forward`")
    max_shell_idle: Seconds = _setting(15 * MINUTE, "how long a shell lasts with no key and no output")
    max_time: Seconds = _setting(HOUR, "a job's run time")
    max_exclusive_time: Seconds = _setting(5 * MINUTE, "the run time of a job that takes a whole machine")
    max_memory: JobSize = _setting(8 * GIB, "a job's memory")
    max_disk: JobSize = _setting(10 * GIB, "what a job holds in /src, /build and the image's folders")
    max_cores: Count = _setting(8, "a job's CPU cores")
    max_nodes: Count = _setting(16, "a job's nodes", le=256)
    max_processes: Count = _setting(2048, "a job's processes and threads", ge=16)
    max_kept: Size = _setting(2 * GIB, "a /build that the next run may start with, under `commands.incremental`")
    max_output: Size = _setting(32 * MIB, "a job's output; past it, the middle is cut", ge=4 * KIB)

    # What a user may send
    max_upload: Size = _setting(2 * GIB, "an upload as it is sent", ge=KIB)
    max_unpacked: Size = _setting(4 * GIB, "an upload once unpacked", ge=KIB)
    max_files: Count = _setting(200_000, "files and folders in an upload, and in /build")
    max_storage: Size = _setting(200 * GIB, "what a user's volumes hold together")
    max_volume_files: Count = _setting(2_000_000, "files and folders in a volume")
    max_rate: Count = _setting(60, "a user's submissions a minute")
    max_waiting: Count = _setting(200, "a user's waiting jobs; a group counts as one")
    max_submissions: Count = _setting(1000, "a user's submissions to one assignment")
    max_group: Count = _setting(10_000, "jobs in a group; a user's waiting groups may hold thrice as many", le=100_000)
    max_running: Count | None = _setting(None, "a user's running jobs")
    max_gpu_hours: float | None = _setting(None, "a user's GPU-hours a week, from Monday 00:00 UTC", ge=0, le=10**9)
    max_streams: Count = _setting(256, "a user's open logs, event streams and waits on one gateway")
    max_failed_logins: Count = _setting(30, "wrong keys a minute from one address")
    max_sign_ins: Count = _setting(2000, "campus sign-ins a minute from one address, and likewise `rai login --sso`")
    idle_timeout: Seconds = _setting(MINUTE, "how long a connection may send nothing")

    # How long things last
    max_wait: Seconds = _setting(7 * DAY, "how long a job waits for a machine before it is given up")
    link_ttl: Seconds = _setting(30 * MINUTE, "a link to a zip")
    keep_builds: Seconds = _setting(7 * DAY, "a zip")
    keep_versions: Seconds = _setting(7 * DAY, "a version of a volume, once there is a newer one")
    keep_logs: Seconds = _setting(120 * DAY, "a job's output")
    keep_jobs: Annotated[Seconds, AfterValidator(_a_week_or_more)] | None = _setting(
        None, "the record of an ended job that is not an assignment's; unset means for ever"
    )
    keep_submissions: Seconds = _setting(5 * 365 * DAY, "a submission's source, output and zip")
    keep_images: Seconds = _setting(14 * DAY, "an image that was pulled or built for a job, after its last use")
    lease: Seconds = _setting(MINUTE, "how long an executor may be out of touch before its jobs move")

    # The fleet
    queue_aliases: Annotated[dict[str, str], Paired] = _setting(
        {}, "old queue names, such as rai_amd64=amd64,rai_timing=amd64+exclusive"
    )
    on_demand: Annotated[tuple[Annotated[OnDemand, _from_text(OnDemand.parse)], ...], Listed] = _setting(
        (), "machines that come when jobs wait for them, each as ARCH[:GPUS[:GENERATION[:LABEL]]]"
    )

    # One executor. What is unset is found out.
    engine: Literal["docker", "kubernetes", "slurm"] = _setting("docker", "what runs its jobs")
    docker_host: str | None = Field(None, description="the engine; also DOCKER_HOST")
    name: Name | None = _setting(None, "this executor's name in the fleet")
    labels: Annotated[tuple[Name, ...], Listed] = _setting((), "the queues that it serves, for `rai --queue`")
    slots: Count | None = _setting(None, "jobs at once; by default one for each GPU, or core as memory allows")
    architecture: Annotated[str, AfterValidator(architecture_named)] | None = _setting(None, "its CPU's")
    cores: Count | None = _setting(None, "cores for jobs")
    memory: JobSize | None = _setting(None, "memory for jobs")
    gpus: Annotated[tuple[str, ...], Listed] | None = _setting(None, "the GPUs to use, by UUID or index; or none")
    gpu_model: str | None = _setting(None, "their model")
    gpu_generation: Annotated[str, AfterValidator(generation_named)] | None = _setting(None, "their generation")
    gpu_memory: Size | None = _setting(None, "the memory of each")
    jobs_per_gpu: Count = _setting(1, "jobs that may share a GPU")
    runtime: str | None = _setting(None, "an OCI runtime other than the engine's default, such as runsc")
    job_network: str = _setting("bridge", "the Docker network of jobs that are granted one")
    datasets: Annotated[dict[Name, FullPath], Paired] = _setting({}, "name=folder; read-only at /data/name")
    setup_repository: Annotated[str, AfterValidator(_repository)] | None = _setting(
        None, "such as registry.example.edu/rai/setups; by it the images of `commands.setup` reach Kubernetes"
    )
    setup_login: Annotated[SecretStr, AfterValidator(_login)] | None = _setting(None, "USER:PASSWORD for it")
    pool_size: int | None = _setting(None, "containers that wait for jobs; by default 2 a slot and 2", ge=0, le=1000)
    keep_pool: Seconds = _setting(10 * MINUTE, "how long a container waits for a job")
    source_cache: Size = _setting(4 * GIB, "recent projects' files, kept so that they are not fetched again")
    volume_cache: Size = _setting(250 * GIB, "volumes that lie ready for jobs; less if the disk is short")
    min_free_disk: Size = _setting(GIB, "below this much free space for jobs or blobs, no new job or upload is taken")

    # An executor whose engine is Kubernetes. It finds the cluster by KUBECONFIG, or by its own pod's account.
    kubernetes_namespace: Name | None = _setting(None, "where jobs' pods run; by default the kubeconfig's")
    kubernetes_isolation: Literal["policy", "interface"] = _setting("policy", "how a pod is kept off the network")
    kubernetes_helper_image: str = _setting("busybox:1.37", "for the helper beside each job; any with busybox")
    kubernetes_pod_template: FullPath | None = _setting(None, "a YAML file of labels, tolerations and the like")
    kubernetes_shapes: Annotated[tuple[Annotated[OnDemand, _from_text(OnDemand.parse)], ...], Listed] = _setting(
        (), "the kinds of node, each as ARCH[:GPUS[:GENERATION]]; by default those that can be listed"
    )
    kubernetes_datasets: Annotated[dict[Name, str], Paired] = _setting({}, "name=CLAIM[/FOLDER]; at /data/name")
    kubernetes_cache_claim: Name | None = _setting(None, "a volume claim from which pods mount users' volumes")
    kubernetes_cache_folder: FullPath | None = _setting(None, "where the executor has that claim mounted")
    kubernetes_max_copy: Size = _setting(GIB, "a read-only volume, if there is no such claim and it must be copied")
    kubernetes_always_pull: bool = _setting(False, "ask Docker Hub for each job too, whatever a node has cached")
    kubernetes_warm_gpus: bool = _setting(False, "let pods that wait for jobs hold GPUs")

    # An executor whose engine is Slurm. Its data folder must be one that the compute nodes share.
    slurm_partition: Annotated[tuple[Name, ...], Listed] = _setting((), "where jobs run; by default Slurm's default")
    slurm_args: Annotated[tuple[str, ...], _from_text(shlex.split)] = _setting(
        (), "more options of sbatch, such as --account=cs101 --qos=class --constraint=a100"
    )
    slurm_setup: str | None = _setting(None, "a line of bash that provides Apptainer, such as `module load apptainer`")
    slurm_binds: Annotated[tuple[FullPath, ...], Listed] = _setting((), "folders that every job may read")
    slurm_images: Annotated[dict[ImageName, FullPath], Paired] = _setting({}, "name=FILE.sif; jobs name it as an image")
    slurm_gpu_types: Annotated[dict[str, Annotated[GpuKind, _from_text(GpuKind.parse)]], Paired] = _setting(
        {}, "TYPE=GENERATION[:MEMORY], for each type of GPU whose name in Slurm does not tell"
    )
    slurm_max_pending: Count = _setting(16, "jobs of equal needs that may wait in Slurm's queue")
    slurm_poll: Seconds = _setting(10, "the time from one `squeue` to the next")
