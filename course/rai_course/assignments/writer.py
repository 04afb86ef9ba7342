"""A published assignment as a file again, for staff who change it without the one that they published."""

import hashlib
import math
from typing import Any

import yaml

from rai_course.assignments.cases import cases_document
from rai_course.assignments.deadlines import moment_text
from rai_course.assignments.rules import rules_document
from rai_shared.models.assignments import Assignment, Grading
from rai_shared.models.audit import Values

_GRADER_FOLDER, _AUTOGRADER = "grader", "autograder.zip"  # their names are not stored


def file_text(assignment: Assignment) -> str:
    """Reading it gives the same assignment. Extensions are left out, since publishing keeps them."""
    document = _document(assignment, _AUTOGRADER if assignment.autograder else _GRADER_FOLDER)
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=math.inf)


def rules_of(assignment: Assignment) -> Values:
    """Each key of the file on one line, with the staff's files as their digest."""
    document = _document(assignment, f"sha256:{assignment.grading.digest[:12]}" if assignment.grading else "")
    if assignment.test_files:
        document["files of tests"] = f"sha256:{assignment.test_files.digest[:12]}"
    return {key: _on_one_line(value) for key, value in document.items()}


def fingerprint_of(assignment: Assignment) -> str:
    return hashlib.sha256(repr(rules_of(assignment)).encode()).hexdigest()[:16]


def _document(assignment: Assignment, grader_folder: str) -> dict[str, Any]:
    grading, scoring = assignment.grading, assignment.scoring
    document = {
        "name": assignment.name,
        "deadline": assignment.deadline and moment_text(assignment.deadline, assignment.zone),
        **rules_document(assignment),
        "require": list(assignment.require) or None,
        "counts": assignment.counts,
        "teams": assignment.teams,
        "spec": assignment.spec and yaml.safe_load(assignment.spec),
        "grade": grading and _given(_grade(grading, grader_folder)),
        "score": scoring and _given(scoring.model_dump()),
        **cases_document(assignment),
    }
    return _given(document)


def _grade(grading: Grading, folder: str) -> dict[str, Any]:
    if grading.gradescope:
        return {"gradescope": folder, "image": grading.image, "points": grading.gradescope.points}
    return {"files": grading.source and folder, "run": list(grading.run), "image": grading.image}


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _on_one_line(value: Any) -> str | int:
    if isinstance(value, str | int):
        return value
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf).strip()
