"""`grade.gradescope` in an assignment's file, and what it takes of the files that it names."""

from collections.abc import Iterator, Mapping, Sequence

import yaml

from rai_course.assignments.nodes import Nodes
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Gradescope, Grading
from rai_shared.models.autograders import RUN_SCRIPT, SETUP_SCRIPT
from rai_shared.models.jobs import Step
from rai_shared.spec import Spec

_MOST_POINTS = 1_000_000
_HANDING_IN = Step(text="echo Your files go to the autograder.")


def gradescope_in(file: Nodes, grade: Mapping[str, yaml.Node], score: yaml.Node | None) -> Gradescope | None:
    """`grade` has the keys under `grade:`."""
    if "gradescope" not in grade:
        if "points" in grade:
            raise file.error(grade["points"], "`points:` is only for a `gradescope:` autograder; remove it")
        return None
    if other := next((key for key in ("run", "files") if key in grade), None):
        raise file.error(grade[other], f"a Gradescope autograder brings its own; remove `{other}:` or `gradescope:`")
    if score:
        raise file.error(score, "a Gradescope autograder gives the score itself; remove `score:`")
    return Gradescope(points=_points(file, grade["points"]) if "points" in grade else None)


def doubts_about_image(spec: Spec, grade: Mapping[str, yaml.Node]) -> Iterator[str]:
    if (spec.image or spec.setup) and "image" not in grade:
        yield "the autograder starts from the default image, not from that of `spec`; to choose one, add grade.image"


def with_commands(spec: Spec) -> Spec:
    """The autograder takes the files as they are, so neither a student nor the staff need write commands."""
    return spec if spec.build or spec.launch or spec.builds_image else spec.but(build=(_HANDING_IN,))


def with_scripts(wanted: Grading, path: str, sent: Sequence[str] | None, stored: Grading | None) -> Grading:
    """`sent` are the scripts that were found in the upload from `path`. With no upload, the stored files stay."""
    if not wanted.gradescope:
        return wanted
    if sent is None and stored and stored.gradescope:
        has_setup = stored.gradescope.has_setup
    elif sent and RUN_SCRIPT in sent:
        has_setup = SETUP_SCRIPT in sent
    else:
        cause = f"{path} has no file named {RUN_SCRIPT}, or several in folders side by side."
        raise Refusal(422, f"{cause} Send the zip or folder of one autograder, as Gradescope takes it.")
    return wanted.but(gradescope=wanted.gradescope.but(has_setup=has_setup))


def _points(file: Nodes, node: yaml.Node) -> float:
    try:
        if 0 < (points := float(file.word(node))) <= _MOST_POINTS:
            return points
    except ValueError:
        pass
    raise file.error(
        node, f"this is the most that the autograder gives; write a number above 0, up to {_MOST_POINTS:,}"
    )
