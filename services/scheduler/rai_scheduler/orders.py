"""What an executor is told in answer to its heartbeat."""

import hmac
from collections.abc import Iterable, Iterator

from rai_scheduler.state.reports import attempt_of
from rai_shared.crypto.links import Signer
from rai_shared.crypto.sealing import open_for_user, seal_for_executor
from rai_shared.models.autograders import AutograderRun
from rai_shared.models.fleet import SharedImage
from rai_shared.models.jobs import Job, Login, Needs, SealedSecrets, Work
from rai_shared.models.messages import AttemptId, Heartbeat, ImageOrder, Orders, Report, StartOrder
from rai_shared.settings import Settings
from rai_shared.units import DAY, MIB

_MAX_STARTS_SIZE = 4 * MIB  # RabbitMQ 4 refuses a message of over 16 MiB


class OrderBuilder:
    def __init__(self, settings: Settings, signer: Signer) -> None:
        self._settings, self._signer = settings, signer
        self.shared_images: list[SharedImage] = []
        self.shares_setups = False

    def orders_for(self, heartbeat: Heartbeat, running: Iterable[Job], peers: Iterable[Report] = ()) -> Orders:
        due = {
            attempt_of(job, node): job
            for job in running
            for node, placement in enumerate(job.placements)
            if placement.boot == heartbeat.boot
        }
        reported = {report.attempt for report in heartbeat.reports}
        unstarted = (self._start_order(key, job, heartbeat) for key, job in due.items() if key not in reported)
        return Orders(
            heard=heartbeat.clock,
            lease=self._settings.lease,
            images=tuple(
                ImageOrder(image=image, link=self._link(f"/{image.blob_key}", DAY))
                for image in self.shared_images
                if heartbeat.shared_images.get(image.stamp) != "" and image.is_for(heartbeat.machine)
            ),
            start=tuple(_as_many_as_fit(unstarted)),
            cancel=tuple(attempt for attempt, job in due.items() if job.cancel_requested),
            drop=tuple(reported - due.keys()),
            peers=tuple(map(_without_step_times, peers)),
        )

    def _start_order(self, attempt: AttemptId, job: Job, heartbeat: Heartbeat) -> StartOrder:
        if job.is_handing_over:
            job = job.but(work=_setup_alone(job.work), sealed_secrets=())
        placement = job.placements[attempt.node]
        longest_wait = self._settings.max_wait if placement.pooled else 0
        return StartOrder(
            attempt=attempt,
            work=job.work,
            gpus=placement.gpus,
            cores=job.needs.cores,
            needs=job.needs if placement.pooled else Needs(),
            resumed=placement.adopted,
            login=self._login(job, heartbeat.public_key),
            handover=job.handover,
            shares_setup=self.shares_setups,
            sealed_secrets=self._secrets(job, heartbeat.public_key),
            spans_engines=len({each.host for each in job.placements}) > 1,
            sealed_ssh_seed=self._ssh_seed(job, heartbeat.public_key) if job.work.nodes else "",
            # The archiver honours the link only while this attempt runs; the day is for pulls and transfers.
            link=self._link(f"/attempts/{job.id}/{job.attempt}", longest_wait + job.work.limits.time + DAY),
        )

    def _login(self, job: Job, public_key: str) -> Login | None:
        password = job.login and self._resealed(job.login.sealed_password, job.owner, public_key)
        return job.login.but(sealed_password=password) if job.login and password else None

    def _secrets(self, job: Job, public_key: str) -> SealedSecrets:
        resealed = ((name, self._resealed(value, job.owner, public_key)) for name, value in job.sealed_secrets)
        return tuple((name, value) for name, value in resealed if value)

    def _resealed(self, sealed: str, owner: str, public_key: str) -> str | None:
        """To the executor in place of the owner. None if the signing key has changed."""
        value = open_for_user(self._signer.sealing_key, owner, sealed)
        return seal_for_executor(public_key, value) if value and public_key else None

    def _ssh_seed(self, job: Job, public_key: str) -> str:
        """Derived, so that it is stored nowhere and every scheduler arrives at the same one."""
        seed = hmac.digest(self._signer.sealing_key, f"ssh {job.id} {job.attempt}".encode(), "sha256")
        return seal_for_executor(public_key, seed.hex())

    def _link(self, path: str, lifetime: float) -> str:
        return self._settings.archiver_url + self._signer.link(path, lifetime)


def _setup_alone(work: Work) -> Work:
    shared = work.model_dump(include={"image", "image_is_own", "namespace", "limits", "setup"})
    return Work(**shared, steps=(), autograder=work.autograder and AutograderRun())


def _as_many_as_fit(orders: Iterable[StartOrder]) -> Iterator[StartOrder]:
    """The answers to later heartbeats bring the rest."""
    size = 0
    for order in orders:
        yield order
        if (size := size + len(order.model_dump_json().encode())) >= _MAX_STARTS_SIZE:
            return


def _without_step_times(report: Report) -> Report:
    """No node needs another's, and they grow with the spec."""
    return report.but(outcome=report.outcome and report.outcome.but(step_seconds=()))
