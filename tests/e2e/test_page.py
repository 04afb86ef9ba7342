"""The web page's frame and lists. Every test also fails on a console error or a request to another origin."""

import re
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from rai_admin.bootstrap.adapters import open_store
from rai_shared.models.assignments import Assignment, Grade
from rai_shared.models.courses import Course
from rai_shared.models.users import Membership
from rai_shared.settings import Settings
from tests.harness import gradebook, records
from tests.harness.browser import MARKUP, PHONE, PNG, output, rows, saved_by, tab_to, title
from tests.harness.clients import http, spec_of, tar_of
from tests.harness.deployment import run_async
from tests.harness.processes import eventually

LAB = Path(__file__).parents[2] / "examples/grader/lab1.yml"


@pytest.fixture(scope="module")
def course(service):
    """Team red scored 5 and then 1, and a team whose name is markup scored 2."""
    service.raid("assignment", "add", LAB)
    red, rival = service.student(team="red"), service.student(team=MARKUP)
    staff = service.student_with(service.raid("user", "add", "ta1", "--role", "staff").stdout)

    def hand_in(student, right):
        run = f"for n in $(seq {right}); do echo $n $((n * n)); done >squares.txt"
        return student.submit("true", files={"report.txt": "", "run.sh": run}, query="?assignment=lab1")

    jobs = [hand_in(red, 5), hand_in(rival, 2), hand_in(red, 1)]
    eventually(lambda: all(staff.http("GET", f"/v1/submissions/{job}").json["score"] for job in jobs))
    return SimpleNamespace(red=red, rival=rival, staff=staff, best=jobs[0])


def test_the_page_has_a_strict_policy_and_is_revalidated(service):
    for path, kind in (("/", "text/html"), ("/static/views/jobs.js", "text/javascript")):
        answer = http("GET", service.url + path)
        assert (answer.headers.get_content_type(), answer.headers["Cache-Control"]) == (kind, "no-cache")
        assert re.fullmatch("default-src 'none';.*frame-ancestors 'none'.*", answer.headers["Content-Security-Policy"])
        assert "unsafe" not in answer.headers["Content-Security-Policy"]
        assert (answer.headers["X-Content-Type-Options"], answer.headers["Referrer-Policy"]) == (
            "nosniff",
            "no-referrer",
        )
        assert http("GET", service.url + path, headers={"If-None-Match": answer.headers["ETag"]}).status == 304
    assert http("GET", f"{service.url}/static/%2e%2e/__init__.py").status == 404


def test_wrong_keys_are_refused_a_pasted_profile_signs_in_and_signing_out_forgets(visitor, student):
    visitor.expected = ["401"]
    page = visitor.open("jobs")
    page.get_by_label("Access key").fill(student.profile["access_key"])
    for wrong, advice in (("schlüssel", "only letters and digits"), ("wrong", "secret key is wrong")):
        page.get_by_label("Secret key").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.locator("form").get_by_role("alert")).to_contain_text(advice)

    page.evaluate("text => navigator.clipboard.writeText(text)", (student.home / ".rai_profile").read_text())
    page.keyboard.press("Control+V")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    stored = page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert ("session." in stored, student.profile["secret_key"] in stored) == (True, False)
    assert visitor.context.cookies() == []

    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(title(page)).to_have_text("Sign in")
    assert page.evaluate("localStorage.length") == 0


def test_the_link_of_rai_web_signs_in_once_and_new_keys_end_the_session(service, visitor, student):
    visitor.expected, page = ["401"], visitor.page
    link = student.rai("web", "--link").stdout.strip()
    page.goto(link)
    expect(page.get_by_role("banner")).to_contain_text(student.name)
    assert "ticket" not in page.url

    service.raid("user", "rotate", student.name)
    # A request that was under way may have noticed already, and a further step would then clear the alert.
    page.evaluate("document.getElementById('alert').textContent || (location.hash = '#/queue')")
    expect(page.get_by_role("alert")).to_contain_text("sign-in has expired")
    expect(title(page)).to_have_text("Sign in")

    other = service.student()
    page.goto(link := other.http("POST", "/v1/tickets").json["url"])  # into a page that is already open
    page.get_by_role("button", name="Sign out").click()
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("works once")
    expect(title(page)).to_have_text("Sign in")


def test_the_client_is_to_be_had_before_signing_in(service, visitor):
    page = visitor.open("jobs")
    page.get_by_role("link", name="Get the client").click()
    expect(page.get_by_text(f"curl -O {service.url}/rai.pyz")).to_be_visible()
    expect(page.get_by_text(f"--index-url {service.url}/python rai-client")).to_be_visible()
    assert zipfile.is_zipfile(saved_by(page, page.get_by_role("link", name="Download rai.pyz")))


def test_the_keyboard_alone_signs_in_finds_a_job_and_cancels_it(visitor, student):
    job = student.submit("echo started", "sleep 200")
    page = visitor.open("jobs")
    keys = page.keyboard
    expect(title(page)).to_have_text("Sign in")
    keys.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    keys.press("Enter")
    for name in ("access_key", "secret_key"):
        keys.press("Tab")
        keys.type(student.profile[name])
    keys.press("Enter")

    tab_to(page, link := page.get_by_role("link", name=job))
    student.submit("true")
    expect(rows(page)).to_have_count(2)
    expect(link).to_be_focused()  # though a refresh has moved its row
    keys.press("Enter")
    expect(title(page)).to_be_focused()
    expect(output(page).locator(".output")).to_have_text("started")

    tab_to(page, page.get_by_role("button", name="Cancel job"))
    keys.press("Enter")
    keys.press("Escape")
    assert not student.job(job)["cancel_requested"]
    keys.press("Enter")
    tab_to(page, page.get_by_role("button", name="Yes, cancel it"))
    keys.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Cancelled")
    expect(title(page)).to_be_focused()  # the button has gone
    assert student.job(job)["state"] == "cancelled"
    tab_to(page, output(page))


def test_the_queue_and_the_list_follow_your_jobs_which_are_named_filtered_and_paged(service, visitor, student):
    other = service.student()
    other.wait_for_output(blocker := other.submit("echo started; sleep 200", exclusive=True), "started")
    page = visitor.sign_in(student, "queue")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    source = student.http("POST", "/v1/sources", tar_of({"a": ""})).json["id"]
    labels = {"source": source, "name": MARKUP, "project": "lab1", "commit": "abcdef01" * 5}
    named = student.http("POST", "/v1/jobs", labels | {"command": ["./main", "--fast"]}).json["id"]
    shell = student.http("POST", "/v1/jobs", {"source": source, "shell": {}}).json["id"]
    why = "Another job has the whole machine"
    first = f"{MARKUP}{named} · lab1 · abcdef0"
    expect(rows(page)).to_contain_text([f"{first}Number 1{why}", f"{shell}Number 2{why}", "1 job", "1 job"])

    page.get_by_role("link", name=shell).click()
    expect(page.get_by_role("status")).to_contain_text("Number 2 in line")
    expect(page.get_by_text("interactive shell")).to_contain_text(f"rai attach {shell} returns to it")
    student.cancel(named)
    expect(page.get_by_role("status")).to_contain_text("Number 1 in line")
    page.get_by_role("button", name="Cancel job").click()
    student.cancel(shell)
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(title(page)).to_be_focused()

    group = f"/v1/groups/{student.http('POST', '/v1/groups', {'name': 'many'}).json['number']}"
    student.http("POST", f"{group}/jobs", {"source": source, "spec": spec_of("true"), "jobs": [{}] * 52})
    visitor.open("jobs")
    ids = [job["id"] for job in student.http("GET", "/v1/jobs?limit=52").json["jobs"]]
    for button, shown in (("Older", ids[25:50]), ("Older", [*ids[50:], shell, named]), ("Newer", ids[25:50])):
        page.get_by_role("link", name=button).click()
        expect(rows(page)).to_contain_text(shown)
    (link := page.get_by_role("link", name=ids[45])).focus()
    assert (top := page.evaluate("scrollY")) > 0
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("in line")
    page.go_back()
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == top
    page.get_by_role("link", name="Newer").click()
    expect(rows(page)).to_contain_text(ids[:25])
    expect(page.get_by_role("navigation", name="Pages")).to_have_text("Older")

    page.get_by_role("link", name="Cancelled").click()
    expect(rows(page)).to_contain_text([f"{shell}Cancelled Shell", f"{first}Cancelled ./main --fast"])
    page.get_by_role("link", name=MARKUP).click()
    expect(title(page)).to_have_text(MARKUP)
    expect(page.locator(".details")).to_contain_text(f"Job{named}Projectlab1Commitabcdef0Command./main --fast")
    student.http("DELETE", group)
    other.cancel(blocker)


def test_a_list_needs_no_timer_lets_go_while_hidden_and_outlasts_an_outage(visitor, student):
    visitor.expected, page = ["net::ERR_"], visitor.page
    page.clock.install()
    with page.expect_request("**/v1/changes?*"):
        visitor.sign_in(student, "jobs")
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 5)
    job = student.finish("true")["id"]
    expect(rows(page)).to_contain_text([f"{job}Succeeded"])

    streams = sum("v1/changes" in url for url in visitor.requests)
    with page.expect_event("requestfailed", lambda request: "v1/changes" in request.url):
        visitor.hide_tab(True)
    page.clock.run_for(60_000)
    assert sum("v1/changes" in url for url in visitor.requests) == streams

    page.clock.resume()
    visitor.context.set_offline(True)
    visitor.hide_tab(False)
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    later = student.finish("false")["id"]
    visitor.context.set_offline(False)
    expect(rows(page)).to_contain_text([f"{later}Failed", job])
    expect(page.locator("#alert")).to_be_empty()


def test_a_student_sees_the_leaderboard_and_own_receipts_and_no_staff_view(visitor, course):
    visitor.expected = ["404"]
    page = visitor.sign_in(course.rival, "leaderboard")
    expect(rows(page)).to_have_text([re.compile(r"1anonymous-\w{6} *5"), f"2{MARKUP} You 2"])
    expect(page.get_by_role("img", name="2 scores by rank, from 5 to 2").locator(".dot")).to_have_count(2)
    expect(visitor.open("leaderboard?assignment=lab9").get_by_text("There is no “lab9” here")).to_be_visible()

    expect(rows(visitor.open("assignments"))).to_have_text([re.compile(r"lab1Graded .*:00 \w\w \w+ .*days left12$")])
    page.get_by_role("link", name="lab1").click()
    expect(rows(page)).to_have_text([re.compile(f"by {course.rival.name}2 Counts")])
    expect(page.get_by_role("banner").get_by_role("navigation").get_by_role("link")).to_have_text(
        ["Jobs", "Queue", "Client", "Assignments", "Leaderboard"]
    )
    for route in ("staff/fleet", f"jobs/{course.best}", "staff/submissions"):
        expect(visitor.open(route).get_by_text(re.compile("no such page|You have no job"))).to_be_visible()
        expect(title(page)).to_have_text("Not found" if "staff" in route else f"Job {course.best}")


def test_scores_get_the_digits_and_the_axis_that_tell_them_apart(visitor):
    script = """async ([close, spread]) => {
        const { scoreFormat } = await import("/static/format.js");
        const { scoreAxis } = await import("/static/plot.js");
        return [close.map(scoreFormat(close)), scoreAxis(spread, "").ticks.map(([, text]) => text)];
    }"""
    written, ticks = visitor.open("client").evaluate(
        script, [[0.12345678901, 0.12345678904, 0.1 + 0.2, 1e30], [0, 0.002, 0.5, 0.5, 5000, 1e30]]
    )
    assert written == ["0.12345678901", "0.12345678904", "0.3", "1E30"]
    assert ticks == ["0.001", "0.01", "0.1", "1", "10", "100", "1K", "10K"]


def test_a_student_hands_in_a_folder_and_a_zip_and_learns_what_counts(service, visitor, student, tmp_path):
    visitor.expected = ["422"]
    lab = "name: lab2\ndeadline: 2020-01-01 12:00 UTC\ncounts: last\nrequire: [run.sh]\n"
    lab += "spec: {commands: {build: [/src/run.sh]}}\ngrade: {run: [cat score.txt]}\n"
    (tmp_path / "lab2.yml").write_text(lab + "score: {pattern: 'Score: (.+)', best: highest}\n")
    service.raid("assignment", "add", tmp_path / "lab2.yml")
    service.raid("assignment", "extend", "lab2", "--user", student.name, "2037-01-01", "12:00")
    page = visitor.sign_in(student, "assignments/lab2")
    expect(page.get_by_text("extended this for you")).to_contain_text("2020")
    dialog = page.get_by_role("dialog")

    def hand_in(path, *listed):
        visitor.drop(path, page.locator(".drop"))
        expect(dialog.locator("li code")).to_have_text(list(listed))
        dialog.get_by_role("button", name="Hand in").click()

    def zipped(files):
        with zipfile.ZipFile(path := tmp_path / "work.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return path

    (cut := zipped({"run.sh": "true"})).write_bytes(cut.read_bytes()[:-9])
    visitor.drop(cut, page.locator(".drop"))
    expect(page.locator(".drop")).to_contain_text("work.zip is not a whole zip")
    hand_in(zipped({"notes.txt": "a"}), "notes.txt")
    expect(dialog.get_by_role("alert")).to_contain_text("lab2 needs run.sh")
    page.keyboard.press("Escape")

    deep = f"données/{'n' * 120}.txt"
    files = {"run.sh": f"\ufeff#!/bin/sh\r\ncp /src/{deep} score.txt\r\n", deep: "Score: 100", ".git/HEAD": "a"}
    for name, text in (files | {".raiignore": "*.o\r\n", "main.o": "a"}).items():
        (file := tmp_path / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
    with page.expect_response("**/stamps?*") as stamp, page.expect_response("**/v1/jobs?*stamp=*") as job:
        hand_in(tmp_path / "work", ".raiignore", deep, "run.sh")
    assert job.value.json()["submitted_at"] == stamp.value.json()["at"]
    expect(rows(page)).to_contain_text(["100 Counts"])

    hand_in(zipped({"work/run.sh": "echo Score: 30 >scores.txt", "__MACOSX/work/._run.sh": "a"}), "run.sh")
    expect(rows(page).first).to_contain_text(re.compile("No score.*this one left scores.txt"))
    hand_in(zipped({"run.sh": "echo Score: 30 >score.txt"}), "run.sh")
    expect(rows(page)).to_contain_text(["30 Counts", "No score", re.compile("100 +Best")])
    expect(page.locator(".totals")).to_have_text("Score that counts30Your best score100")


def test_a_hand_in_that_fails_with_the_last_submission_of_the_day_can_be_finished(service, visitor, student, tmp_path):
    visitor.expected = ["503"]
    lab = "name: lab3\nsubmissions_per_day: 1\nspec: {commands: {build: [ls]}}\n"
    (tmp_path / "lab3.yml").write_text(lab)
    service.raid("assignment", "add", tmp_path / "lab3.yml")
    (work := tmp_path / "work").mkdir()
    (work / "main.c").write_text("int main;")
    (work / ".env").write_text(f"RAI_SECRET_KEY=sk{'0' * 48}")
    page = visitor.sign_in(student, "assignments/lab3")
    dialog = page.get_by_role("dialog")

    def hand_in():
        visitor.drop(work, page.locator(".drop"))
        dialog.get_by_role("button", name="Hand in").click()

    page.route("**/v1/jobs?*stamp=*", lambda route: route.fulfill(status=503, json={"detail": "Down."}), times=1)
    with page.expect_response("**/stamps?*") as stamp:
        hand_in()
    stamped_at = stamp.value.json()["at"]
    (tmp_path / "lab3.yml").write_text(lab + "counts: last\n")
    service.raid("assignment", "update", tmp_path / "lab3.yml")  # so that the page loads it again
    expect(page.get_by_text("none is left")).to_be_visible()
    expect(dialog.get_by_role("alert")).to_contain_text("Down.")
    page.reload()
    with page.expect_response("**/v1/jobs?*stamp=*") as job:
        hand_in()
    assert job.value.json()["submitted_at"] == stamped_at
    expect(page.locator(".drop")).to_have_count(0)


def test_the_choice_of_course_sets_the_tabs_and_stays_in_the_address(service, visitor, student):
    service.raid("course", "add", "cs101", "--instructor", student.name, "--title", MARKUP)
    page = visitor.sign_in(student, "leaderboard")
    tabs = page.get_by_role("navigation", name="In this course")
    expect(tabs).to_have_text("AssignmentsLeaderboard")
    page.get_by_label("Course", exact=True).select_option(label=MARKUP)
    expect(page.get_by_text("No leaderboard yet")).to_be_visible()
    expect(page.get_by_role("banner")).to_contain_text(f"{student.name} · instructor")
    tabs.get_by_role("link", name="Roster").click()
    expect(page).to_have_url(re.compile(r"#/staff/roster\?course=cs101$"))
    page.get_by_label("Course", exact=True).select_option("default")  # which has no such view for a student
    expect(title(page)).to_have_text("My assignments")
    page.go_back()
    expect(title(page)).to_have_text("Roster")


def test_staff_see_the_fleet_its_load_and_every_submission(visitor, course):
    eventually(lambda: course.staff.http("GET", "/v1/load").json["samples"])
    page = visitor.sign_in(course.staff, "staff/fleet")
    expect(rows(page)).to_have_text([re.compile(r"Ready.*\d of 4")])
    with page.expect_response("**/v1/load?hours=168"):
        page.get_by_role("link", name="7 days").click()
    expect(page.get_by_role("link", name="7 days")).to_be_focused()
    for name, lines in (("Load over time.* 4 slots", 3), ("Wait over time", 1)):
        expect(page.get_by_role("img", name=re.compile(name)).locator(".line[d^=M]")).to_have_count(lines)

    visitor.open("staff/assignments/lab1")
    expect(rows(page).locator("td:first-child strong")).to_have_text(["red", MARKUP, "red"])
    page.get_by_role("link", name="Those that count").click()
    expect(rows(page)).to_have_count(2)
    page.get_by_role("link", name=course.best).click()
    expect(title(page)).to_have_text("lab1 by red")


def test_no_view_scrolls_sideways_on_a_phone_and_dark_is_dark(visitor, course):
    long = "w" * 200
    job = course.staff.finish(f"echo {long} | tee {long}.txt", f"cp /src/a.png {long}.png", files={"a.png": PNG})
    page = visitor.page
    page.set_viewport_size(PHONE)
    views = {
        None: {"jobs": "input", "client": "pre"},
        course.rival: {"jobs": "td", "queue": "dd", "leaderboard": "td", "assignments/lab1": "td"},
        course.staff: {f"jobs/{job['id']}": "td", "staff/fleet": "td", "staff/submissions": "td"},
    }
    for user, routes in views.items():
        if user:
            visitor.sign_in(user, "client")
        for route, content in routes.items():
            expect(visitor.open(route).locator(f"main {content}").first).to_be_visible()
            assert not visitor.scrolls_sideways(), route

    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 22)")


def test_the_gradebook_shows_who_is_missing_late_or_extended_and_finds_one_student(visitor, service):
    async def fill():
        async with open_store(Settings(**service.settings)) as store:
            await gradebook.fill(store, "cs1")
            await store.users.update(lambda user: user.but(full_name=MARKUP), name="flo")

    run_async(fill())
    ta = service.student_with(f"profile: {{username: ta, access_key: ta, secret_key: secret, url: '{service.url}'}}")
    page = visitor.sign_in(ta, "staff/gradebook")
    students = page.locator("tbody th")
    expect(students).to_have_text([f"{MARKUP} flo", "Abbot, Di di", "Ada Lovelace ada", "bo", "cy", "ed"])
    expect(rows(page).filter(has_text="Abbot").get_by_role("cell")).to_have_text(["", "9 Late", "No score"])
    expect(rows(page).last.get_by_role("cell")).to_have_text(["", "Missing", "50 Overridden"])
    expect(page.get_by_role("img", name="4 scores, from 7 to 12.5.")).to_be_visible()

    page.get_by_role("link", name="lab 4 of 6").click()
    expect(rows(page).first.get_by_role("cell")).to_have_text(["Blue", "7 Extended", "Not yet"])
    page.get_by_role("link", name="Blue").first.click()
    expect(students).to_have_text(["cy", "bo"])
    page.get_by_role("link", name="Show all teams").click()
    page.get_by_role("searchbox").press_sequentially("love")
    expect(students).to_have_text(["Ada Lovelace ada"])
    page.get_by_role("navigation", name="Show").get_by_role("link", name="Missing").click()
    expect(page.get_by_text("No student matches")).to_be_visible()

    page.set_viewport_size(PHONE)
    visitor.open("staff/gradebook?assignment=lab&show=late")
    expect(students).to_have_text(["Abbot, Di di"])
    assert not visitor.scrolls_sideways()
    expect(page.get_by_role("link", name="9", exact=True)).to_have_attribute("href", "#/staff/submissions/tardy")


def test_staff_set_free_days_and_publish_grades_and_a_student_sees_the_rules_and_a_contest(service, visitor):
    rules = {"late": {"per_day": 10}, "submissions_per_day": 4, "leaderboard_freezes": gradebook.PAST}
    rules |= {"tests": [{"name": "large", "run": "true"}], "contest": {"test": "large"}}

    async def fill():
        async with open_store(Settings(**service.settings)) as store:
            await store.courses.add(Course(name="cs7"))
            for name, role in ("prof", "instructor"), ("gil", "student"):
                await store.users.add(records.user(name, Membership(course="cs7", role=role)))
            await store.assignments.add(Assignment(course="cs7", name="race", deadline=gradebook.PAST, **rules))
            for name, at, machine in ("ida", -1, "a100"), ("hal", -1, "h100"), ("gil", 1, "h100"):
                grade = Grade(state="succeeded", score=20, timing={"runs": [1.5], "machine": machine})
                await store.submissions.add(
                    gradebook.submission(name, "race", [name], at=at, course="cs7", grade=grade)
                )

    run_async(fill())
    teacher, student = (
        service.student_with(
            f"profile: {{username: {name}, access_key: {name}, secret_key: secret, url: '{service.url}'}}"
        )
        for name in ("prof", "gil")
    )
    page = visitor.sign_in(teacher, "staff/course")
    page.get_by_label("Free late days").fill("2")
    page.get_by_role("button", name="Set", exact=True).click()
    expect(page.get_by_text("The free days are set")).to_be_visible()
    expect(rows(visitor.open("staff/gradebook"))).to_contain_text(["18 1 day late, \u22122"])
    expect(visitor.open("leaderboard").get_by_text("For students, this leaderboard is frozen")).to_be_visible()
    visitor.open("staff/assignments/race").get_by_role("button", name="Publish grades").click()
    page.get_by_role("dialog").get_by_role("button", name="Publish grades").click()
    expect(page.get_by_role("button", name="Withdraw grades")).to_be_visible()

    visitor.sign_in(student, "assignments/race")
    expect(page.get_by_text("Each late day takes 10% off")).to_contain_text("2 free late days left")
    page.get_by_role("link", name="See its leaderboard").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(["On a100", "On h100"])
    expect(rows(page).last).to_have_text("2gil You Late1.50018")
