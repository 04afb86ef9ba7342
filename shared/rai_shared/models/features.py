"""What not every executor can do: what is newer than the first release, and what a driver may lack.

An executor ignores the fields that it does not know, so a job that uses one must go only to those that list its
feature. Records hold features as plain text, because a newer release has names that this one lacks.
"""

from enum import StrEnum

from rai_shared.models.jobs import Work


class Feature(StrEnum):
    """Each is named as users know it, since a refusal shows the name."""

    STRICT = "commands.strict"
    BUILD_IMAGE = "commands.build_image"
    NODES = "resources.nodes"
    PUBLISHED_IMAGE = "published images"
    INCREMENTAL = "commands.incremental"
    VOLUMES = "volumes"
    GRACE = "resources.limits.grace"
    RESUME = "--resume"
    SETUP = "commands.setup"
    SETUP_BY_ARCHIVER = "a setup's image"  # these two are needed only for a handover
    SETUP_BY_REGISTRY = "RAID_SETUP_REPOSITORY"
    SECRETS = "secrets"
    INPUT = "--input"
    TESTS = "tests"
    GRADESCOPE = "grade.gradescope"
    GRADED_ZIP = "grade.run on a zip"
    RUN = "rai run"
    SHELL = "rai shell"  # and each other way into a running job


# An executor of the first release sends no list, and has these.
FIRST_FEATURES = Feature.BUILD_IMAGE, Feature.NODES, Feature.PUBLISHED_IMAGE


def features_for(work: Work) -> tuple[str, ...]:
    is_used = {
        Feature.STRICT: work.strict,
        Feature.BUILD_IMAGE: work.build,
        Feature.NODES: work.nodes,
        Feature.PUBLISHED_IMAGE: work.image_is_published,
        Feature.INCREMENTAL: work.incremental,
        Feature.VOLUMES: work.volumes,
        Feature.GRACE: work.limits.grace,
        Feature.RESUME: work.base and work.base.is_resumed,
        Feature.SETUP: work.setup,
        Feature.SECRETS: work.secrets,
        Feature.INPUT: work.parent_builds,
        Feature.TESTS: work.suite,
        Feature.GRADESCOPE: work.autograder,
        Feature.GRADED_ZIP: work.grades and work.base,
        Feature.RUN: work.program and work.folder != "/build",
        Feature.SHELL: work.shell,
    }
    return tuple(feature for feature in Feature if is_used.get(feature))
