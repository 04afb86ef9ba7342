"""What a pod's status means for its job. No I/O."""

import re

from rai_executor import verdict
from rai_executor.drivers import SandboxConfig
from rai_executor.drivers.kubernetes.api import Json
from rai_executor.drivers.kubernetes.helper.commands import CONTAINER as HELPER
from rai_executor.drivers.kubernetes.pods.manifest import JOB
from rai_executor.verdict import Evicted, JobOver
from rai_shared.errors import Unavailable
from rai_shared.models.fleet import describe_gpus
from rai_shared.models.jobs import Needs

_PULL_FAILURES = "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable"
_CREATION_FAILURES = "CreateContainerError", "CreateContainerConfigError", "RunContainerError"
_PASSED_DISK_LIMIT = re.compile("exceeds the total limit|exceeded its local ephemeral storage limit")
_PULL_GOES_ON = re.compile(r'pull QPS exceeded|^Back-off pulling image "[^"]*"$')  # the next try will tell more
_NOT_THE_IMAGES_FAULT = re.compile(
    "no space left|toomanyrequests|Too Many Requests|Internal Server Error|Bad Gateway|Gateway Timeout|[Uu]navailable"
)
_HELPER_STOPPED = {0: "by SIGTERM", 75: "as its lease ran out", 137: "by SIGKILL", 255: "with its node"}
_LONGEST_QUOTE = 300


def container(pod: Json, name: str) -> Json:
    statuses = *pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())
    return next((each for each in statuses if each["name"] == name), {})


def state(pod: Json, name: str, which: str) -> Json:
    """Empty unless the container is `waiting`, `running` or `terminated`, as asked."""
    return dict(container(pod, name).get("state", {}).get(which, {}))


def is_held_back(pod: Json) -> bool:
    """By the cluster's scheduler, or by a queue before it."""
    return _scheduling(pod).get("reason") in ("Unschedulable", "SchedulingGated")


def why_pending(pod: Json, needs: Needs) -> str:
    if not is_held_back(pod):
        return ""
    if (scheduling := _scheduling(pod))["reason"] == "SchedulingGated":
        return "waiting for the cluster's own queue to admit it"
    wanted = describe_gpus(needs) if needs.gpus else "room for it"
    cause = re.split(r"\.(?: |$)", scheduling.get("message", ""))[0]  # what follows is about pre-emption
    kind = f"an {needs.architecture} node" if (needs.architecture or "").startswith("a") else "a node"
    return f"waiting for {kind} with {wanted} ({_quote(cause)})"


def loss(pod: Json | None) -> Unavailable | None:
    """Why its helper is gone, or will never come."""
    if not pod:
        return Evicted("its pod was deleted")
    if (disruption := _condition(pod, "DisruptionTarget")).get("status") == "True":
        return Evicted(f"the cluster took its pod away ({_quote(disruption.get('message') or disruption['reason'])})")
    if "deletionTimestamp" in pod["metadata"]:
        return Evicted("its pod was deleted")
    is_over = pod["status"].get("phase") in ("Succeeded", "Failed")
    if is_over and (reason := pod["status"].get("reason")):
        return Evicted(f"its node ended its pod ({_quote(pod['status'].get('message') or reason)})")
    for name in ("disconnect", HELPER):
        if _pull_has_failed(waiting := state(pod, name, "waiting")) or waiting.get("reason") in _CREATION_FAILURES:
            return Unavailable(f"its pod's helper cannot start ({_words(waiting)})")
    if (ending := state(pod, HELPER, "terminated")) and ending["exitCode"] in _HELPER_STOPPED:
        return Evicted(f"its pod's helper was stopped {_HELPER_STOPPED[ending['exitCode']]} ({_words(ending)})")
    if ending or is_over:
        return Unavailable(f"its pod's helper failed ({_words(ending or state(pod, 'disconnect', 'terminated'))})")
    return None


def passed_limit(pod: Json | None, config: SandboxConfig) -> JobOver | None:
    """Such a loss is the job's own doing, so another attempt would end the same way."""
    if pod and _PASSED_DISK_LIMIT.search(pod["status"].get("message", "")):
        outcome = verdict.out_of_disk(config.disk)
        return JobOver(f"{outcome.reason}, and its node removed /build with it", state=outcome.state)
    if pod and "can't fork" in state(pod, HELPER, "terminated").get("message", ""):
        return JobOver("it used up all the processes that its node allows a pod")
    return None


def failure_to_start(pod: Json, image: str) -> JobOver | Unavailable | None:
    """Of the job's container. Ask only until its script begins."""
    waiting, ending = state(pod, JOB, "waiting"), state(pod, JOB, "terminated")
    if _pull_has_failed(waiting):
        cause = f"the image {image} could not be pulled: {(words := _words(waiting))}"
        return Unavailable(cause) if _NOT_THE_IMAGES_FAULT.search(words.replace(image, "")) else JobOver(cause)
    if not (failure := waiting if waiting.get("reason") in _CREATION_FAILURES else ending):
        return None
    message = failure.get("message", "")
    if not message or "/bin/sh" in message:
        return JobOver(verdict.no_shell(image))
    users_fault = verdict.unmet_requirement(image, message) or verdict.file_in_the_way(image, message)
    return users_fault or Unavailable(f"its container did not start ({_words(failure)})")


def _pull_has_failed(waiting: Json) -> bool:
    return waiting.get("reason") in _PULL_FAILURES and not _PULL_GOES_ON.search(waiting.get("message", ""))


def _scheduling(pod: Json) -> Json:
    return _condition(pod, "PodScheduled")


def _condition(pod: Json, kind: str) -> Json:
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == kind), {})


def _words(state: Json) -> str:
    """A runtime wraps its errors, so the end of a message tells most."""
    return " ".join(state.get("message", "").split())[-_LONGEST_QUOTE:] or str(
        state.get("reason", "no reason is given")
    )


def _quote(text: str) -> str:
    return text.strip().rstrip(".")[:_LONGEST_QUOTE]
