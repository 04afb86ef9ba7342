"""What an executor is told in answer to its heartbeat."""

from collections.abc import Iterable

from rai_shared.fleet import SharedImage
from rai_shared.jobs import Job, Login
from rai_shared.links import Signer
from rai_shared.messages import Assignment, AttemptId, Heartbeat, ImageOrder, Orders
from rai_shared.sealing import open_for_user, seal_for_executor
from rai_shared.settings import Settings
from rai_shared.units import DAY


def attempt_of(job: Job) -> AttemptId:
    return AttemptId(job=job.id, number=job.attempt)


class Briefing:
    def __init__(self, settings: Settings, signer: Signer) -> None:
        self._settings, self._signer = settings, signer
        self.shared_images: list[SharedImage] = []

    def orders_for(self, heartbeat: Heartbeat, running: Iterable[Job]) -> Orders:
        due = {attempt_of(job): job for job in running if job.placements[0].boot == heartbeat.boot}
        reported = {report.attempt for report in heartbeat.reports}
        return Orders(
            heard=heartbeat.clock,
            lease=self._settings.lease,
            images=tuple(
                ImageOrder(image=image, link=self._link(f"/{image.blob_key}", DAY))
                for image in self.shared_images
                if heartbeat.shared_images.get(image.stamp) != ""
                and image.architecture in (None, heartbeat.machine.architecture)
            ),
            start=tuple(self._assignment(job, heartbeat) for attempt, job in due.items() if attempt not in reported),
            cancel=tuple(attempt for attempt, job in due.items() if job.cancel_requested),
            drop=tuple(reported - due.keys()),
        )

    def _assignment(self, job: Job, heartbeat: Heartbeat) -> Assignment:
        return Assignment(
            attempt=attempt_of(job),
            work=job.work,
            gpus=job.placements[0].gpus,
            login=self._login(job, heartbeat.public_key),
            # The archiver honours the link only while this attempt runs; the day is for pulls and transfers.
            link=self._link(f"/attempts/{job.id}/{job.attempt}", job.work.limits.time + DAY),
        )

    def _login(self, job: Job, public_key: str) -> Login | None:
        password = job.login and open_for_user(self._signer.sealing_key, job.owner, job.login.sealed_password)
        if not (job.login and password and public_key):
            return None
        return job.login.but(sealed_password=seal_for_executor(public_key, password))

    def _link(self, path: str, lifetime: float) -> str:
        return self._settings.archiver_url + self._signer.link(path, lifetime)
