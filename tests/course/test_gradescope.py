"""Gradescope's formats: the zip, results.json, the metadata, and the keys that name an autograder."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rai_admin.bootstrap.adapters import open_store
from rai_course.assignments.reader import needs_of, read_assignment
from rai_course.assignments.writer import file_text
from rai_course.grading.gradescope import results
from rai_course.grading.gradescope.metadata import metadata_of
from rai_course.grading.reports import record_grade
from rai_course.grading.scorer import NoScore
from rai_shared.models.assignments import Assignment, Extension, Grade, Submission
from rai_shared.models.autograders import autograder_in
from rai_shared.models.reports import Column
from rai_shared.models.sources import Entry
from rai_shared.settings import Settings
from rai_shared.spec import SpecError, read_spec
from tests.harness import records


def report_from(document, **options):
    return results.report_from(document if isinstance(document, bytes) else json.dumps(document).encode(), **options)


@pytest.mark.parametrize(
    ("upload", "found"),
    [
        ("run_autograder tests/a.py", "run_autograder tests/a.py"),
        ("a/b/run_autograder a/b/._x.py a/b/x.py a/bc/y __MACOSX/a/b/run_autograder notes", "run_autograder x.py"),
        ("run_autograder old/run_autograder", "run_autograder old/run_autograder"),
        ("lab1/run_autograder lab10/run_autograder", ""),
        ("run_autograder.sh setup.sh", ""),
    ],
)
def test_an_autograder_is_found_in_whatever_folder_it_was_zipped(upload, found):
    entries = [Entry(path, "file", 0o644, 0) for path in upload.split()]
    assert [each.path for each in autograder_in(entries)] == found.split()


def test_a_test_takes_the_defaults_at_the_top_and_passes_at_full_points():
    tests = [
        {"name": "full", "score": 0.1, "max_score": 0.1, "number": 1.1, "visibility": "Visible", "output": None},
        {"name": "part", "score": "0.2", "max_score": 1, "output_format": "html", "tags": ["x"]},
        {"score": 0, "max_score": 0, "status": "FAILED", "output": [1], "output_format": "latex"},
        {"name": "check"},
    ]
    board = [{"name": "time", "value": 2, "order": "asc"}, {"name": "stars", "value": "**"}, {"name": "unset"}]
    report = report_from({"visibility": "hidden", "test_output_format": "md", "tests": tests, "leaderboard": board})
    assert (report.score, report.max_score, report.stdout_visibility) == (0.3, 1.1, "hidden")
    assert [(each.name, each.number, each.passed, each.visibility, each.output_format) for each in report.tests] == [
        ("full", "1.1", True, "visible", "md"),
        ("part", "", False, "hidden", "html"),
        ("Test 3", "", False, "hidden", "text"),
        ("check", "", True, "hidden", "md"),
    ]
    assert report.columns == (Column(name="time", value=2, order="asc"), Column(name="stars", value="**"))
    scaled = report_from({"score": 0, "tests": tests}, points=50)
    assert (scaled.score, scaled.max_score) == (0, 50)


def test_what_otter_writes_is_read():
    report = report_from((Path(__file__).parents[1] / "otter/results.json").read_bytes())
    assert (report.score, report.max_score) == (5, 7)
    assert [(each.name, each.passed, each.visibility) for each in report.tests] == [
        ("Public Tests", True, "visible"),
        ("q1", True, "hidden"),
        ("q2", False, "hidden"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_a_shell_or_windows_writes_it(encoding):
    text = '{"score": 1,\r\n"output": "é\nb\\u0000\\ud800"}'
    assert report_from(text.encode(encoding)).output == "é\nb\ufffd\ufffd"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        (b'Running...\n{"score": 1}', "is not JSON (Expecting value: line 1 column 1"),
        (b"[]", "is not an object"),
        (b'{"tests": [{"name": "a"}]}', "has no `score`"),
        (b'{"score": NaN}', "wrong `score`: it should be a finite number"),
        (b'{"tests": [{"score": 1}, {"score": "ten"}]}', "wrong `tests[1].score`"),
        (b'{"score": 1, "tests": [{"visibility": "hiden"}]}', "`tests[0].visibility`: it should be 'visible'"),
        (b'{"score": 1, "tests": ["a"]}', "`tests[0]` that is not an object"),
        (b'{"score": 1, "leaderboard": [{"value": 1}]}', "`leaderboard[0].name`: it is required"),
        pytest.param({"score": 1, "tests": [{}] * 1001}, "more than 1,000 entries in `tests`", id="many"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(b" " * (results.MAX_SIZE + 1), "larger than 8", id="huge"),
    ],
)
def test_a_broken_file_is_the_graders_failure_and_only_staff_learn_the_cause(content, cause):
    with pytest.raises(NoScore) as caught:
        report_from(content)
    assert (cause in caught.value.failure, str(caught.value)) == (True, results.GRADERS_FAULT), caught.value.failure


def test_long_outputs_lose_their_middles():
    report = report_from({"score": 1, "tests": [{"name": "n" * 500, "output": f"start{'.' * 30_000}end"}] * 100})
    assert len(report.model_dump_json()) < 1.1 * results.ALL_OUTPUTS
    assert {(each.output[:5], each.output[-3:], len(each.name)) for each in report.tests} == {("start", "end", 200)}


KEYS = st.sampled_from("score max_score tests name output status visibility leaderboard value order number".split())  # noqa: SIM905
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60)
@given(st.dictionaries(KEYS, ANYTHING, max_size=3), st.sampled_from(["tests", "leaderboard"]))
def test_any_json_gives_a_report_that_can_be_stored_or_a_cause(entry, where):
    try:
        report = report_from({"score": 1, where: [{"name": "a"} | entry]})
    except NoScore as why:
        assert where in why.failure  # noqa: PT017
    else:
        assert type(report).model_validate_json(report.model_dump_json()) == report


async def test_the_metadata_lets_a_grader_limit_attempts_and_repeat_the_last_result(tmp_path):
    lab = Assignment(name="lab1", deadline=1000, extensions=(Extension(entrant="team red", deadline=2000),))
    report = report_from({"tests": [{"name": "a", "score": 1, "max_score": 2, "visibility": "hidden", "output": "x"}]})

    def handed_in(at, **facts):
        ours = {"owner": "ada", "team": "red", "entrant": "team red", "members": ("ada", "bo")}
        return Submission(id=f"job{at}", assignment="lab1", digest="", submitted_at=at, **ours | facts)

    async with open_store(Settings(data=tmp_path)) as store:
        await store.users.add(records.user("ada").but(full_name="Ada L", email="ada@example.edu"))
        for each in (
            handed_in(1, grade=Grade(state="succeeded", note="the grader did not succeed")),
            scored := handed_in(2),
            handed_in(3, grade=Grade(state="cancelled")),
            handed_in(4, owner="cy", entrant="user cy", members=("cy",)),
            handed_in(5),
            handed_in(6),
            rerun := handed_in(7, rerun_of="job5"),
        ):
            await store.submissions.add(each)
        await record_grade(store, scored, Grade(state="succeeded"), report)
        metadata = json.loads(await metadata_of(store, rerun, lab))

    assert metadata["created_at"] == "1970-01-01T00:00:05.000000+00:00"
    assert datetime.fromisoformat(metadata["assignment"]["due_date"]).timestamp() == 2000
    assert [(each["name"], each["email"]) for each in metadata["users"]] == [("Ada L", "ada@example.edu"), ("bo", "")]
    previous = metadata["previous_submissions"]
    assert [(each["score"], each["autograder_error"]) for each in previous] == [(0, True), (1, False)]
    assert report_from(previous[-1]["results"]) == report


def read(text):
    return read_assignment("lab.yml", f"name: lab1\n{text}".encode(), {}, ())


def test_an_autograder_needs_no_commands_and_its_file_can_be_written_again():
    text = "grade: {gradescope: a.zip, points: 20}\nspec: {rai: {image: 'x:1'}, resources: {gpu: {count: 1}}}"
    assert needs_of("lab.yml", f"name: lab1\n{text}".encode()).folders == ["a.zip"]
    lab, [warning] = read(text).assignment, read(text).warnings
    assert (lab.best, lab.autograder.points, read_spec("s", lab.spec.encode()).gpus) == ("highest", 20, 1)
    assert "grade.image" in warning
    assert read_assignment("lab.yml", file_text(lab).encode(), {}, ()).assignment == lab


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("grade: {gradescope: a.zip, run: [x]}", "remove `run:`"),
        ("grade: {gradescope: a.zip}\nscore: {pattern: (1), best: highest}", "remove `score:`"),
        ("grade: {gradescope: a.zip, points: nan}", "a number above 0"),
        ("grade: {run: [x], points: 5}", "gradescope"),
        ("grade: {image: x}", "`run:`"),
    ],
)
def test_keys_that_contradict_an_autograder_are_refused(text, cause):
    with pytest.raises(SpecError, match=cause):
        read(text)
