"""What an executor needs of its cluster and its namespace, each with what to do if it is missing."""

import asyncio
import dataclasses
import os
import re

from rai_executor.drivers import SandboxConfig
from rai_executor.drivers.kubernetes.api import Api, ClusterRefused
from rai_executor.drivers.kubernetes.channel import Disconnected
from rai_executor.drivers.kubernetes.images import reference_to
from rai_executor.drivers.kubernetes.pods.manifest import Manifests
from rai_shared.errors import Misconfigured, Unavailable
from rai_shared.models.jobs import Needs
from rai_shared.settings import Settings
from rai_shared.units import GIB, MIB

_OLDEST_VERSION = 1, 30  # whose `exec` can end stdin
RIGHTS = {  # as in the chart's Role
    "pods": ("create", "get", "list", "watch", "patch", "delete"),
    "pods/exec": ("create", "get"),
    "pods/attach": ("create", "get"),
    "pods/log": ("get",),
    "secrets": ("create", "delete"),
    "networkpolicies": ("create", "get", "list", "watch", "delete"),
}


async def check_access(api: Api, settings: Settings) -> None:
    if settings.datasets:
        raise Misconfigured("A pod cannot see this machine's folders. Set RAID_KUBERNETES_DATASETS, not RAID_DATASETS.")
    if settings.runtime:
        raise Misconfigured("RAID_RUNTIME is for Docker. Name a runtimeClassName in RAID_KUBERNETES_POD_TEMPLATE.")
    _check_cache(settings)
    try:
        version = (await api.call("GET", "/version", patience=5))["gitVersion"]
    except ClusterRefused as refusal:
        if refusal.status == 401:
            raise Misconfigured(f"{api.server} does not accept the kubeconfig's account. Get a new one.") from None
        raise
    except Disconnected as error:
        raise Unavailable(f"At {api.server}, {error}. Check that kubectl reaches it from here.") from None
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_VERSION:
        raise Misconfigured(f"The cluster runs Kubernetes {version}. Upgrade it to 1.30 or later.")
    needed = [
        (verb, kind)
        for kind, verbs in RIGHTS.items()
        for verb in verbs
        if kind != "networkpolicies" or settings.kubernetes_isolation == "policy"
    ]
    answers = await asyncio.gather(*(api.may(*right) for right in needed))
    if missing := [" ".join(right) for right, is_allowed in zip(needed, answers, strict=True) if not is_allowed]:
        lacks = "has no rights" if not any(answers) else f"may not {', '.join(missing)}"
        raise Misconfigured(
            f"In the namespace {api.namespace}, this account {lacks}. "
            "Check RAID_KUBERNETES_NAMESPACE, or ask for the Role that docs/kubernetes.md names."
        )


def _check_cache(settings: Settings) -> None:
    claim, folder = settings.kubernetes_cache_claim, settings.kubernetes_cache_folder
    if bool(claim) != bool(folder):
        raise Misconfigured("Set both RAID_KUBERNETES_CACHE_CLAIM and RAID_KUBERNETES_CACHE_FOLDER, or neither.")
    if folder and not os.access(folder, os.W_OK):
        raise Misconfigured(f"{folder} cannot be written to. Mount the claim {claim} there, for this user to write.")
    if claim in {source.rstrip("/") for source in settings.kubernetes_datasets.values()}:
        raise Misconfigured(f"As a data set, the claim {claim} would show every job the cached volumes. Use another.")


def smallest_job(settings: Settings) -> SandboxConfig:
    image = reference_to(settings.kubernetes_helper_image, None, always_pull=False)
    return SandboxConfig(image, image.id, 256 * MIB, GIB, 1, 0, False, False, False, (), False, None, Needs())


def largest_job(settings: Settings) -> SandboxConfig:
    return dataclasses.replace(
        smallest_job(settings),
        memory=settings.max_memory,
        disk=settings.max_disk,
        cores=settings.max_cores,
        profiling=settings.profiling,
    )


async def refusal_of(job: SandboxConfig, api: Api, manifests: Manifests) -> str | None:
    """By a dry run."""
    manifest = manifests.of_sandbox("rai-dry-run", job, job.memory, 0)
    try:
        await api.call("POST", api.path("pods"), manifest, query=[("dryRun", "All"), ("fieldValidation", "Strict")])
    except ClusterRefused as refusal:
        if refusal.may_pass:
            raise
        if not refusal.full_quota:
            level = "privileged" if job.profiling or "initContainers" in manifest["spec"] else "baseline"
            remedy = f"; they need the Pod Security level `{level}`" if "PodSecurity" in refusal.message else ""
            return f"the namespace {api.namespace} refuses jobs' pods ({refusal.message[:400]}){remedy}"
    return None
