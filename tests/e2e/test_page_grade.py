"""A grade explains itself, on a terminal and on the page."""

import json

from playwright.sync_api import expect

from tests.harness.browser import MARKUP, PHONE, Visitor
from tests.harness.course import publish

LAB = """
name: sums
deadline: 2099-01-01 00:00 UTC
spec: {commands: {build: [cp /src/sum.sh .]}}
tests:
  - {name: small, run: sh sum.sh, stdin: small.in, expect: small.out, points: 5}
  - {name: empty, run: sh sum.sh, expect: empty.out, points: 2}
  - {name: large, run: sh sum.sh, stdin: large.in, expect: large.out, points: 15, visibility: after_due_date}
"""
FILES = {"small.in": "1 2\n", "small.out": "3\n", "empty.out": "0\n", "large.in": "9001 1\n", "large.out": "9002\n"}
WRONG = f"""read a b; [ "$a" = 1 ] && echo 3 || printf '%s \\033[2J{MARKUP}\\n' "$a" """


def test_students_see_why_a_test_failed_and_only_staff_see_a_hidden_one(service, student, browser, visitor):
    for name, text in FILES.items():
        (service.folder / name).write_text(text)
    publish(service, LAB)
    assert "No submission of yours counts" in student.rai("grade", "sums").stderr

    said = student.rai("-p", student.project("true", files={"sum.sh": WRONG}), "--submit", "sums").stderr
    told = student.rai("grade", "sums").stdout
    for text in said, told:
        assert "Expected:\n    0\n  Got:" in text
        assert "small  passed  5 of 5" in text
        assert "Score: 5 of 7 on the tests shown." in text
        assert not any(each in text for each in ("\x1b", "9001", "large"))
    grade = json.loads(student.rai("grade", "sums", "--json").stdout)
    assert (grade["score"], grade["max_score"]) == (5, 7)
    assert [(test["name"], test["score"], test["max_score"]) for test in grade["tests"]] == [
        ("small", 5, 5),
        ("empty", 0, 2),
    ]

    report = visitor.sign_in(student, "assignments/sums").locator(".report")
    expect(report.get_by_role("figure").filter(has_text="Got")).to_contain_text(MARKUP)
    expect(report).to_contain_text("1 test will be shown after")
    visitor.page.set_viewport_size(PHONE)
    assert not visitor.scrolls_sideways()

    teacher = service.student()
    service.raid("user", "set", teacher.name, "--role", "ta")
    assert "9001" in teacher.rai("grade", "sums", "--job", grade["submission"]).stdout
    assert "large  after_due_date  1 of 1" in teacher.rai("staff", "tests", "sums").stdout
    with browser.new_context() as context:
        page = (staff := Visitor(context, service.url)).sign_in(teacher, "staff/assignments/sums")
        page.get_by_role("row").filter(has_text="large").get_by_role("link").click()
        expect(page.locator(".report")).to_contain_text("9001")
    assert staff.faults == []
