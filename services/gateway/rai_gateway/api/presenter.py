"""How a job looks in the API: with its place in line, and with links that are signed now."""

import re
import time
from collections.abc import Sequence
from itertools import zip_longest
from urllib.parse import quote

from aiohttp import web

from rai_course.grading.graders import SUBMISSION
from rai_gateway.api import responses
from rai_gateway.api.route import Call
from rai_gateway.auth.policy import Action
from rai_gateway.streaming.watcher import Watcher
from rai_shared.admission import settings_for
from rai_shared.crypto.links import Signer
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job, Phase, State, Work
from rai_shared.models.retention import life_of_zip
from rai_shared.models.secrets import MASK
from rai_shared.settings import Settings

_PICTURES = {
    "png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif", "webp": "image/webp",
    "bmp": "image/bmp", "svg": "image/svg+xml",
}  # fmt: skip


class Presenter:
    def __init__(self, settings: Settings, signer: Signer, watcher: Watcher) -> None:
        self._settings, self._signer, self._watcher = settings, signer, watcher

    def job(self, job: Job, call: Call) -> responses.Job:
        outcome = job.outcome
        place, waiting_for = self._watcher.place_of(job)
        build_url, expires_at = self._build_link(job, call.request)
        variables = dict(job.work.environment)
        return responses.Job(
            **dict(job) | {"phase": phase_of(job)},
            **dict(job.labels),
            command=_command_of(job.work),
            shell=job.work.shell and ("terminal" if job.work.shell.terminal else "pipe"),
            reason=outcome.reason if outcome else waiting_for,
            place=place,
            exit_code=outcome and outcome.exit_code,
            failed_step=outcome.failed_step if outcome and not job.work.nodes else None,
            nodes=job.work.nodes,
            environment=variables if call.may(Action.READ_VARIABLES, job) else dict.fromkeys(variables, MASK),
            graded_job=variables.get(SUBMISSION) if job.work.is_a_graders else None,
            volumes=_volumes_of(job),
            image=job.work.image,
            image_id=outcome and outcome.image_id,
            executor=job.placements[0].executor if job.placements else None,
            gpus=[uuid for placement in job.placements for uuid in placement.gpus],
            run_seconds=outcome and outcome.run_seconds,
            step_seconds=outcome.step_seconds if outcome else (),
            peak_memory=outcome and outcome.peak_memory,
            build_size=outcome and outcome.build_size,
            build_url=build_url,
            build_url_expires_at=expires_at,
        )

    def files(self, job: Job, found: Sequence[tuple[str, int]], request: web.Request) -> list[responses.File]:
        link = self._signer.link(f"/v1/builds/{job.id}/{job.attempt}/files", self._settings.link_ttl)
        path, _, signature = link.partition("?")
        base = self.public_url(request) + path
        return [
            responses.File(
                name=name,
                size=size,
                is_picture=bool(picture_type(name)),
                url=f"{base}/{index}/{quote(name.rpartition('/')[2], safe='')}?{signature}",
            )
            for index, (name, size) in enumerate(found)
        ]

    def limits(self, participant: Participant | None) -> responses.Limits:
        allowed = settings_for(participant, self._settings) if participant else self._settings
        return responses.Limits.model_validate(allowed, from_attributes=True)

    def public_url(self, request: web.Request) -> str:
        return self._settings.public_url or _origin(request)

    def _build_link(self, job: Job, request: web.Request) -> tuple[str | None, float | None]:
        now = time.time()
        kept_until = (job.ended_at or 0) + life_of_zip(job, self._settings)
        if not (job.outcome and job.outcome.build_size and now < kept_until):
            return None, None
        lifetime = min(self._settings.link_ttl, kept_until - now)
        link = self._signer.link(f"/v1/builds/{job.id}/{job.attempt}/build.zip", lifetime)
        return self.public_url(request) + link, now + lifetime


def summary_of_course(participant: Participant) -> responses.CourseSummary:
    return responses.CourseSummary(**dict(participant.course), role=participant.role, team=participant.team)


def phase_of(job: Job) -> str | None:
    if job.state is State.RUNNING:
        return job.phase or Phase.RUNNING
    return Phase.BLOCKED if job.is_blocked else None


def picture_type(name: str) -> str | None:
    return _PICTURES.get(name.rpartition(".")[2].lower()) if "." in name else None


def _volumes_of(job: Job) -> list[responses.JobsVolume]:
    outcomes = job.outcome.volumes if job.outcome else ()
    pairs = zip_longest(job.work.volumes, outcomes)
    return [responses.JobsVolume(**dict(mount), **dict(outcome or {})) for mount, outcome in pairs if mount]


def _command_of(work: Work) -> str:
    if steps := work.launch or work.steps:
        return re.sub(r"[\s\0-\x1f\x7f-\x9f]+", " ", steps[-1].text[:200]).strip()
    return "an image build"


def _origin(request: web.Request) -> str:
    """As the asker reached us. A forged header misleads only whoever sent it, so no proxy needs to be listed."""
    forwarded = request.forwarded[0] if request.forwarded else {}

    def told(name: str) -> str:
        return forwarded.get(name) or request.headers.get(f"X-Forwarded-{name}", "").partition(",")[0].strip()

    return f"{told('proto') or request.scheme}://{told('host') or request.host}{told('prefix').rstrip('/')}"
