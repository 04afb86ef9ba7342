"""Gradescope autograders, packed as people pack them."""

import io
import zipfile

from tests.harness.clients import tar_of
from tests.harness.course import marked

# It needs only sh. It runs the student's `answer.sh`, and tells what its machine is like.
PLAIN = {
    "run_autograder": """#!/usr/bin/env bash
echo "started in $PWD"
cd /autograder/submission
[ "$(sh answer.sh)" = "$(cat ../source/expected)" ] && score=5 || score=0
../source/tools/report $score >/autograder/results/results.json
exit 3
""",
    "tools/report": """#!/bin/sh
cat <<END
{"stdout_visibility": "visible", "tests": [
  {"name": "answer", "score": $1, "max_score": 5, "output": "$(cat /mark 2>/dev/null) $RAI_EXECUTOR $HOME"},
  {"name": "metadata", "output": $(cat /autograder/submission_metadata.json)},
  {"name": "source", "output": "$(cd /autograder/source && echo $(ls -A))"}
]}
END
""",
    "expected": b"42",
}
MARKING_SETUP = {"setup.sh": "cat /proc/sys/kernel/random/uuid >/mark\necho Marked\n"}


def zipped(files, folder=""):
    """With no executable bit, as on Windows."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(folder + name, content)
    return packed.getvalue()


def zipped_carelessly(files):
    """Its folder and not its files, on a Mac, with its texts saved on Windows."""
    saved = {name: text.replace("\n", "\r\n") if isinstance(text, str) else text for name, text in files.items()}
    return zipped(
        {f"my grader/{name}": content for name, content in (saved | {".DS_Store": b"\0"}).items()}
        | {f"__MACOSX/my grader/._{name}": b"\0" for name in saved}
    )


def graded(student, files, assignment="lab1"):
    """The receipt."""
    answer = student.http("POST", f"/v1/jobs?assignment={assignment}", tar_of(files))
    assert answer.status == 201, answer.body
    return marked(student, answer.json["id"])


def report_for(reader, receipt):
    return reader.http("GET", f"/v1/submissions/{receipt['id']}/report").json


def outputs_for(reader, receipt):
    """By the name of each test."""
    return {test["name"]: test["output"] for test in report_for(reader, receipt)["tests"]}
