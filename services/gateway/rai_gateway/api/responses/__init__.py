"""What the API answers, a module for each kind of thing. A released field keeps its name and its meaning for good."""

# mypy: implicit-reexport
# ruff: noqa: F401

from rai_gateway.api.responses.account import Account, Usage
from rai_gateway.api.responses.assignments import (
    Assignment,
    Assignments,
    PageOfSubmissions,
    Rank,
    Ranking,
    Submission,
    Submissions,
)
from rai_gateway.api.responses.base import Health, Problem
from rai_gateway.api.responses.courses import Course, Courses, CourseSummary
from rai_gateway.api.responses.fleet import Executor, Load, Queue, QueueSummary, Sample, Totals, Waiting
from rai_gateway.api.responses.groups import Group, Groups, GroupSummary, Result, Results
from rai_gateway.api.responses.jobs import File, Files, Job, Jobs, JobsVolume, Link
from rai_gateway.api.responses.secrets import Secret, Secrets
from rai_gateway.api.responses.submitting import CheckedSpec, Limits, MissingFiles, Sealed, Source, Stamp
from rai_gateway.api.responses.volumes import Received, Share, Version, Volume, VolumeHistory, Volumes
