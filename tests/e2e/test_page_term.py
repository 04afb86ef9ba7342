"""An instructor's term in a browser, as docs/tutorial-instructor.md tells it.

With RAI_TEST_PICTURES=docs/tutorial, this also takes that page's pictures.
"""

import csv
import os
import re
import shutil
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from tests.harness.browser import MARKUP, PHONE, Visitor, output, rows, saved_by, title

EXAMPLE = Path(__file__).parents[2] / "examples/course"
LAPTOP = {"width": 1000, "height": 720}


def test_an_instructor_runs_a_term_without_the_servers_shell(service, browser, visitor, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "my-course")
    printed = service.raid("course", "add", "cs101", "--instructor", "prof").stderr
    visitor.expected = ["status of 422"]
    visitor.page.set_viewport_size(LAPTOP)
    prof = Instructor(visitor, folder)
    accept(visitor.page, re.search(r"http\S+", printed)[0])

    prof.imports_the_roster()
    invitations = prof.invites_the_class()
    prof.publishes_an_assignment()
    with browser.new_context() as context:
        student = Visitor(context, service.url)
        accept(student.page, invitations["student1"])
        hand_in(student, folder / "solution", "n <= largest && n != 50", score=1)
        hand_in(student, folder / "solution", "n <= largest", score=3)  # and 2 that are hidden
    assert student.faults == []
    prof.extends_a_deadline()
    prof.reads_a_submission()
    prof.breaks_the_grader()
    prof.mends_the_grader()
    prof.overrides_a_score()
    prof.exports_the_grades()
    prof.takes_the_extension_back()
    prof.reads_the_log()
    prof.updates_the_roster()
    prof.ends_the_term()


def accept(page, invitation):
    page.goto(invitation)
    page.get_by_role("button", name="Accept the invitation").click()
    expect(page.get_by_role("banner")).to_contain_text("cs101")


def hand_in(student, solution, condition, score):
    (solution / "primes.sh").write_text((EXAMPLE / "solution/primes.sh").read_text().replace("n <= largest", condition))
    (solution / "report.txt").write_text(MARKUP)
    page = student.open("assignments/lab1")
    student.drop(solution, page.locator(".drop"))
    page.get_by_role("button", name="Hand in").click()
    expect(page.locator("td[data-label=Score]").first).to_contain_text(str(score))


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class Instructor:
    def __init__(self, visitor, folder):
        self.visitor, self.page, self.folder = visitor, visitor.page, folder
        self.dialog, self.main = self.page.get_by_role("dialog"), self.page.get_by_role("main")

    def imports_the_roster(self):
        self._follow("Roster", "Import")
        (bad := self.folder / "bad.csv").write_text("username,role\nann,pilot\n")
        self._drop(bad)
        expect(self.main.get_by_role("alert").last).to_contain_text("pilot")
        self._drop(self.folder / "roster.csv")
        expect(rows(self.page)).to_contain_text(["student1AddStudent · team red", "student2", "student3", "ta1AddTA"])
        self._look("roster")
        self._press("Make 4 changes")
        expect(self.main).to_contain_text("3 students · 2 on the staff")
        self.page.get_by_role("searchbox").fill("RED")
        expect(rows(self.page)).to_contain_text(["student1", "student2"])
        expect(rows(self.page)).to_have_count(2)
        self._look()

    def invites_the_class(self):
        self._open("Invite")
        self._press("Make the links")
        people = rows_of(saved_by(self.page, self._button("Save as a spreadsheet")))
        assert [each["email"] for each in people] == [each["email"] for each in rows_of(self.folder / "roster.csv")]
        self._look()
        self._confirm("Done")
        return {each["username"]: each["link"] for each in people}

    def publishes_an_assignment(self):
        self._follow("Assignments", "New assignment")
        self._drop(self.folder)
        self._edit("counts: best", "counts: most")
        expect(self.main).to_contain_text(re.compile("line 5.*write best or last"))
        self._edit("counts: most", "counts: best")
        expect(self.main).to_contain_text("Tests6 files from your folder")
        self._look("publish")
        self._open("Try a solution")
        self.visitor.drop(self.folder / "solution", self.dialog.locator(".drop"))
        expect(self.dialog).to_contain_text(re.compile("Its score: 5.*large.*The median of 3 runs", re.DOTALL))
        self._look()
        self._confirm("Done")
        self._press("Publish")
        expect(title(self.page)).to_have_text("lab1")

    def extends_a_deadline(self):
        self._open("Extend")
        self.dialog.get_by_label("For").select_option(label="Team red")
        self.dialog.get_by_label("Until").fill("2037-02-03T23:59")
        self._look()
        self._confirm("Extend")
        expect(rows(self.page)).to_contain_text(
            ["Team red2037-02-03 23:59:00 America/Chicago", "Extended5 Counts", "Extended1"]
        )
        self._look("assignment")

    def reads_a_submission(self):
        rows(self.page).filter(has_text="Counts").get_by_role("link").click()
        self.page.get_by_role("link", name="report.txt").click()
        expect(self.main.locator("pre").last).to_have_text(MARKUP)
        self._look()
        self._follow("Changes")
        expect(self.page.get_by_role("figure").get_by_role("deletion")).to_contain_text("n != 50")
        expect(self.page.get_by_role("figure").get_by_role("insertion")).to_contain_text("n <= largest;")
        self._look("submission")
        for job, printed in (("Job", "sh -n /src/primes.sh"), ("Grader", "edges")):
            self._fact(job).get_by_role("link").click()
            expect(output(self.page)).to_contain_text(printed)
            self._fact("Submission").get_by_role("link").click()
            expect(self._fact("Score")).to_have_text("5")

    def breaks_the_grader(self):
        self._follow("lab1", "Change")
        self._edit("- name: small\n", "- name: small\n  check: chek\n")
        expect(self.main).to_contain_text("The stored files stay")
        expect(self.main).to_contain_text("2 submissions would get no new score")
        self._press("Publish")
        expect(self.main).to_contain_text("Earlier scores stand for 2 submissions")
        expect(self.main).to_contain_text(re.compile("2 submissions could not be graded.*check"))
        self.page.get_by_text("How it is graded").click()
        self._look()

    def mends_the_grader(self):
        self._follow("Change")
        (self.folder / "tests/edges.out").write_text("another answer\n")
        self._drop(self.folder / "tests")
        expect(self.main).to_contain_text("Drop another folder")
        self._edit("  check: chek\n", "")
        expect(self.main).to_contain_text("6 files from your folder")
        self._edit("2037-02-01", "2020-02-01")
        expect(self.main).to_contain_text("Every submission will be graded again")
        expect(rows(self.page)).to_contain_text(["student154", "student254"])
        self._look("regrade")
        self._press("Publish")
        expect(rows(self.page).filter(has_text="Counts")).to_contain_text("Extended4")
        self._open("Regrade")
        expect(self.dialog).to_contain_text("No grade would change")
        self._confirm("Regrade")
        self._open("Rerun")
        self._confirm("Rerun")
        expect(self.page.locator("#news")).to_contain_text("Queued 1 run")

    def overrides_a_score(self):
        self._open("Override")
        self.dialog.get_by_label("For").select_option(label="student3")
        self.dialog.get_by_label("Score").fill("2.5")
        self.dialog.get_by_label("Reason").fill(f"On paper {MARKUP}")
        self._confirm("Override")
        expect(rows(self.page)).to_contain_text([f"student32.5On paper {MARKUP}"])
        expect(self._fact("Being graded")).to_have_text("0")
        self._look()

    def exports_the_grades(self):
        self._open("Export")
        grades = rows_of(saved_by(self.page, self._button("Save the grades")))
        assert [(each["username"], each["score"]) for each in grades] == [
            ("student1", "4.0"),
            ("student2", "4.0"),
            ("student3", "2.5"),
        ]
        with zipfile.ZipFile(saved_by(self.page, self._button("Save the grades and the work"))) as work:
            assert b"n <= largest;" in work.read("red/source/primes.sh")
        self._drop(self.folder / "canvas.csv")
        filled = rows_of(saved_by(self.page, self._button("Fill it in and save")))
        assert [float(each["Lab 1 (501)"]) for each in filled if each["ID"]] == [4, 4]
        expect(self.dialog).to_contain_text("Not in Canvas's file: student3 (2.5)")
        self._look("canvas")
        self._confirm("Done")

    def takes_the_extension_back(self):
        self._press("Take back from red")
        expect(rows(self.page).filter(has_text="Counts")).to_contain_text("Late 4")

    def reads_the_log(self):
        self.main.get_by_role("link", name="Log").click()
        expect(rows(self.page).first).to_contain_text(re.compile("prof.*red has no extension"))
        taken_back = rows(self.page).first
        taken_back.get_by_text("Before and after").click()
        expect(taken_back.get_by_role("deletion")).to_contain_text("2037-02-03")
        rows(self.page).filter(has_text="Changed: deadline").get_by_text("Before and after").click()
        self._look()

    def updates_the_roster(self):
        self._follow("Roster", "Import")
        (later := self.folder / "later.csv").write_text("Username;Team\r\nstudent1;red\r\nstudent2;blue\r\n", "utf-16")
        self._drop(later)
        self.page.get_by_label("Drop the 1 student not in the file").check()
        expect(rows(self.page)).to_contain_text(["student3Drop", "student2Changeteamred → blue"])
        self._press("Make 2 changes")
        expect(self.main).to_contain_text("2 students")

    def ends_the_term(self):
        self._follow("Settings")
        self.page.get_by_label("Time for a job").fill("2m")
        self.page.get_by_label("Network").select_option(label="Not allowed")
        self._press("Save")
        expect(self.page.locator("#news")).to_contain_text("saved")
        self._look()
        self._open("Archive")
        self._confirm("Archive")
        expect(self.main).to_contain_text("This course is archived")
        self._follow("Assignments")
        expect(rows(self.page)).to_contain_text(["2 of 2"])
        self._look()
        self._follow("lab1")
        expect(self.page.locator("#tools")).to_have_text("Export")

    def _follow(self, *links):
        for name in links:
            self.page.get_by_role("link", name=name, exact=True).click()

    def _button(self, name):
        return (self.dialog if self.dialog.count() else self.main).get_by_role("button", name=name, exact=True)

    def _press(self, name):
        self._button(name).click()

    def _open(self, name):
        self._press(name)
        expect(self.dialog).to_be_visible()

    def _confirm(self, name):
        self._press(name)
        expect(self.dialog).to_be_hidden()

    def _fact(self, name):
        return self.page.locator(f"dt:text-is('{name}') + dd")

    def _drop(self, path):
        self.visitor.drop(path, self.page.locator(".drop"))

    def _edit(self, old, new):
        text = self.page.get_by_label("lab1.yml")
        text.fill(text.input_value().replace(old, new))
        self._press("Preview")

    def _look(self, picture=None):
        """At what is on the screen, which must also fit a phone."""
        if picture and (folder := os.environ.get("RAI_TEST_PICTURES")):
            expect(self.page.locator("#news")).to_be_empty(timeout=20_000)
            (self.dialog if self.dialog.count() else self.main).screenshot(path=Path(folder, f"{picture}.png"))
        self.page.set_viewport_size(PHONE)
        assert not self.visitor.scrolls_sideways(), self.page.url
        assert self.page.locator("body header").first.bounding_box()["height"] < PHONE["height"] / 4
        self.page.set_viewport_size(LAPTOP)
