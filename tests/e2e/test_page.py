"""The web page in Chromium. Every test also fails on a console error or a request to another origin."""

import base64
import re
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.harness.browser import Visitor, chromium
from tests.harness.clients import http, spec_of, tar_of
from tests.harness.processes import eventually
from tests.harness.proxy import Relay

COURSE = Path(__file__).parents[2] / "examples/course"
MARKUP = "<img src=x onerror=console.error(1)>"
SCRIPT = "<script>console.error('a file ran')</script>"
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
WAIT = "until rm /tmp/go 2>/dev/null; do sleep 0.02; done"  # for `let_go`
PHONE = {"width": 375, "height": 700}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visitor(browser, service):
    with browser.new_context(permissions=["clipboard-write"]) as context:
        yield (visitor := Visitor(context, service.url))
    assert (visitor.faults, visitor.strays()) == ([], [])


@pytest.fixture(scope="module")
def course(service):
    """Team red scored 5 and then 1, and a team whose name is markup scored 2."""
    service.raid("assignment", "add", COURSE / "lab1.yml")
    red, rival = service.student(team="red"), service.student(team=MARKUP)
    staff = service.student_with(service.raid("user", "add", "ta1", "--role", "staff").stdout)

    def hand_in(student, right):
        run = f"for n in $(seq {right}); do echo $n $((n * n)); done >squares.txt"
        return student.submit("true", files={"report.txt": "", "run.sh": run}, query="?assignment=lab1")

    jobs = [hand_in(red, 5), hand_in(rival, 2), hand_in(red, 1)]
    eventually(lambda: all(staff.http("GET", f"/v1/submissions/{job}").json["score"] for job in jobs))
    return SimpleNamespace(red=red, rival=rival, staff=staff, best=jobs[0])


def let_go(service, job_id):
    service.engine.docker("exec", eventually(lambda: service.containers_of(job_id))[0], "touch", "/tmp/go")


def title(page):
    return page.get_by_role("heading", level=1)


def output(page):
    return page.get_by_role("region", name="output")


def rows(page):
    return page.locator("tbody tr")


def saved_by(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.path()


def tab_to(page, target):
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return expect(target).to_have_css("outline-style", "solid")
    pytest.fail(f"Tab never reaches {target}")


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
        expect(page.get_by_role("alert")).to_contain_text(advice)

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
    page.get_by_role("link", name="Queue").click()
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
    assert zipfile.is_zipfile(saved_by(page, page.get_by_role("link", name="Download rai.pyz")))


def test_a_log_is_live_and_coloured_even_when_escapes_and_characters_are_split(service, visitor, student):
    first = r"printf '\e[1;31mred\e[0m \e[38;5;46mcube\e[m \e[38;2;0;0;0mblack\e[39m\n10%%\r50%%\r\e[38;2;255'"
    second = r"printf ';200;0mdone\e[0m\e[K\r\n\e]0;title\a\e[?25lcaf\303'"
    job = student.submit(first, f"{WAIT}; {second}; {WAIT}; printf '\\251\\n'", "echo oops >&2; exit 3")
    page = visitor.sign_in(student, f"jobs/{job}")
    lines = output(page).locator(".output")
    expect(lines).to_have_text(["red cube black", "50%"])
    expect(page.get_by_role("status")).to_have_text("Running")
    expect(lines.get_by_text("red")).to_have_css("color", "rgb(242, 119, 122)")
    expect(lines.get_by_text("red")).to_have_css("font-weight", "700")
    expect(lines.get_by_text("cube")).to_have_css("color", "rgb(0, 255, 0)")
    expect(lines.get_by_text("black")).to_have_css("color", "rgb(128, 128, 128)")  # as dark as is legible

    let_go(service, job)
    expect(lines.get_by_text("done")).to_have_css("color", "rgb(255, 200, 0)")
    let_go(service, job)
    expect(page.get_by_role("status")).to_contain_text("Failed")
    expect(lines).to_have_text(["red cube black", "50%", "done", "café", "oops"])
    expect(page.locator(".steps li")).to_have_text([re.compile(r"^\d(printf|until|echo).*\d m?s$")] * 3)
    expect(page.get_by_text("No files")).to_be_visible()


def test_a_progress_line_is_replaced_and_a_long_log_is_bounded_and_downloads_whole(visitor, student):
    job = student.finish(
        r"printf '1%%\r50%%\r100%%\n'; seq 50000; head -c 100000 /dev/zero | tr '\0' x; echo; echo end"
    )
    page = visitor.sign_in(student, f"jobs/{job['id']}")
    lines = output(page).locator(".output")
    expect(lines.last).to_have_text("end")
    expect(lines.last).to_be_in_viewport()
    expect(lines.first).to_have_text("100%")
    left_out = int(re.match(r"([\d,]+) lines left out", output(page).locator(".gap").inner_text())[1].replace(",", ""))
    assert lines.count() < 6000
    assert left_out + lines.filter(has_not_text="x").count() == 50002
    assert saved_by(page, page.get_by_role("button", name="Download the log")).read_bytes() == student.log(job)


def test_a_log_resumes_after_a_drop_with_nothing_lost_or_doubled(service, visitor, student):
    visitor.expected = ["net::ERR_"]
    job = student.finish(*(f"echo {number}" for number in range(20)))
    with Relay(int(service.url.rpartition(":")[2]), cut_after=1800) as relay:
        visitor.page.route("**/events?*", lambda route: route.continue_(url=f"{relay.url}/v1/jobs/{job['id']}/events"))
        page = visitor.sign_in(student, f"jobs/{job['id']}")
        expect(page.get_by_text("No files")).to_be_visible()
    expect(output(page).locator(".output")).to_have_text([str(number) for number in range(20)])
    assert relay.cuts > 0


def test_a_new_attempt_starts_the_output_again(service, visitor, student):
    source = student.http("POST", "/v1/sources", tar_of({"rai_build.yml": spec_of(f"echo try; {WAIT}; false")})).json
    group = f"/v1/groups/{student.http('POST', '/v1/groups', {'name': 'again'}).json['number']}/jobs"
    student.http("POST", group, {"source": source["id"], "jobs": [{"retries": 1}]})
    job = student.http("GET", f"{group}/0").json["id"]
    page = visitor.sign_in(student, f"jobs/{job}")
    expect(output(page).locator(".output")).to_have_text(["try"])
    let_go(service, job)
    expect(output(page).locator("div")).to_have_text([re.compile("attempt 2"), re.compile("^echo"), "try"])
    student.cancel(job)


def test_the_keyboard_alone_signs_in_finds_a_job_and_cancels_it(visitor, student):
    job = student.submit("echo started", "sleep 200")
    visitor.page.clock.install()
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
    page.clock.run_for(3000)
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
    expect(page.get_by_role("status")).to_contain_text("Cancelled")
    assert student.job(job)["state"] == "cancelled"
    tab_to(page, output(page))


def test_pictures_are_shown_and_nothing_from_a_job_runs_behind_a_proxy_too(service, visitor, student):
    files = {
        "plot.png": PNG,
        "drawing.svg": f'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7">{SCRIPT}</svg>',
        "page.html": SCRIPT,
        f"{MARKUP}.png": PNG,
    }
    job = student.finish("cp /src/out/* .", f'echo "{MARKUP}{SCRIPT}"', files={f"out/{n}": c for n, c in files.items()})
    # The browser sees a path prefix, which the signed links lack.
    visitor.url = f"{service.url}/course"
    visitor.context.route("**/course/**", lambda route: route.continue_(url=route.request.url.replace("/course", "")))
    page = visitor.sign_in(student, f"jobs/{job['id']}")

    expect(output(page).locator(".output")).to_have_text(MARKUP + SCRIPT)
    for name, width in (("plot.png", 1), ("drawing.svg", 7), (f"{MARKUP}.png", 1)):
        expect(page.get_by_role("img", name=name)).to_have_js_property("naturalWidth", width)
    expect(page.locator("main :is(img, script, iframe, object, embed)")).to_have_count(3)

    visitor.url = service.url
    for file in student.http("GET", f"/v1/jobs/{job['id']}/files").json["files"]:
        assert page.get_by_role("link", name=file["name"]).get_attribute("href").startswith("v1/builds/")
        with page.expect_download():  # even when its address is opened, a file is only saved
            page.evaluate("url => { location = url }", file["url"])


def test_only_so_many_files_are_listed_and_the_zip_has_all(visitor, student):
    job = student.finish("for n in $(seq 210); do cp /src/a.png $n.png; done", files={"a.png": PNG})
    page = visitor.sign_in(student, f"jobs/{job['id']}")
    expect(page.get_by_text("has 10 more files")).to_be_visible()
    assert (rows(page).count(), page.locator("main img").count()) == (200, 12)
    assert saved_by(page, page.get_by_role("link", name="1.png", exact=True)).read_bytes() == PNG
    with zipfile.ZipFile(saved_by(page, page.get_by_role("link", name="Download all"))) as archive:
        assert len(archive.namelist()) == 210


def test_the_queue_says_what_waits_and_jobs_are_paged(service, visitor, student):
    blocker = student.submit("echo started; sleep 200", exclusive=True)
    student.wait_for_output(blocker, "started")
    waiting = [student.submit("true") for _ in range(25)]
    eventually(lambda: [row["jobs"] for row in student.http("GET", "/v1/queue").json["waiting"]] == [25])
    page = visitor.sign_in(student, "queue")
    expect(rows(page)).to_contain_text(["25 jobs"])

    visitor.open(f"jobs/{waiting[0]}")
    expect(page.get_by_role("status")).to_contain_text("Number 1 in line")
    visitor.open("jobs")
    expect(rows(page)).to_contain_text(waiting[::-1])
    page.get_by_role("link", name="Older").click()
    expect(rows(page)).to_have_text([re.compile(f"{blocker}.*Running")])
    student.cancel(*waiting)
    student.cancel(blocker)


def test_polling_outlasts_an_outage_and_stops_while_the_tab_is_hidden(visitor, student):
    visitor.expected, page = ["net::ERR_"], visitor.page
    page.clock.install()
    expect(visitor.sign_in(student, "queue").get_by_text("Nothing is waiting")).to_be_visible()
    visitor.context.set_offline(True)
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 10)
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    visitor.context.set_offline(False)

    hide = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(hide, True)
    asked = len(visitor.requests)
    page.clock.run_for(60_000)
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    assert len(visitor.requests) == asked
    page.clock.resume()
    page.evaluate(hide, False)
    expect(page.locator("#alert")).to_be_empty()


def test_a_student_sees_the_leaderboard_and_own_receipts_and_no_staff_view(visitor, course):
    visitor.expected = ["404"]
    page = visitor.sign_in(course.rival, "leaderboard")
    expect(rows(page)).to_have_text([re.compile(r"1anonymous-\w{6} *5"), f"2{MARKUP} You 2"])
    bars = page.get_by_role("img", name="2 scores by rank, from 5 to 2").locator("rect")
    assert bars.first.bounding_box()["height"] == pytest.approx(2.5 * bars.last.bounding_box()["height"], rel=0.01)

    visitor.open("submissions")
    expect(rows(page)).to_have_text([re.compile(f"Succeeded{course.rival.name}.*2 Counts")])
    tabs = page.get_by_role("navigation", name="Main").get_by_role("link")
    expect(tabs).to_have_text(["Jobs", "Queue", "Leaderboard", "Submissions", "Client"])
    for route in ("staff/fleet", f"jobs/{course.best}", "staff/submissions"):
        expect(visitor.open(route).get_by_text(re.compile("no such page|You have no job"))).to_be_visible()
        expect(title(page)).to_have_text("Not found" if "staff" in route else f"Job {course.best}")


def test_staff_see_the_fleet_its_load_and_every_submission(visitor, course):
    eventually(lambda: course.staff.http("GET", "/v1/load").json["samples"])
    page = visitor.sign_in(course.staff, "staff/fleet")
    expect(rows(page)).to_have_text([re.compile(r"Ready.*\d of 4")])
    with page.expect_response("**/v1/load?hours=168"):
        page.get_by_role("link", name="7 days").click()
    expect(page.get_by_role("link", name="7 days")).to_be_focused()
    for name, lines in (("Load over time.* 4 slots", 3), ("Wait over time", 1)):
        expect(page.get_by_role("img", name=re.compile(name)).locator(".line[d^=M]")).to_have_count(lines)

    page.get_by_role("link", name="Submissions").click()
    expect(rows(page).locator("td:first-child")).to_have_text(["red", MARKUP, "red"])
    page.get_by_role("link", name="Those that count").click()
    expect(rows(page)).to_have_count(2)
    rows(page).filter(has_text=course.best).get_by_role("link").last.click()
    expect(output(page)).to_contain_text("Right: 5")


def test_no_view_scrolls_sideways_on_a_phone_and_dark_is_dark(visitor, course):
    long = "w" * 200
    job = course.staff.finish(f"echo {long} | tee {long}.txt", f"cp /src/a.png {long}.png", files={"a.png": PNG})
    page = visitor.page
    page.set_viewport_size(PHONE)
    views = {
        None: {"jobs": "input", "client": "pre"},
        course.rival: {"jobs": "td", "queue": "dd", "leaderboard": "td", "submissions": "td"},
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
