"""The web page's view of a job. Every test also fails on a console error or a request to another origin."""

import re
import time
import zipfile

from playwright.sync_api import expect

from tests.harness.browser import MARKUP, PHONE, PNG, output, rows, saved_by, tab_to
from tests.harness.clients import spec_of, tar_of
from tests.harness.processes import eventually
from tests.harness.proxy import Relay

SETTINGS = {"max_output": "1MiB"}
SCRIPT = "<script>console.error('a file ran')</script>"
WAIT = "until rm /tmp/go 2>/dev/null; do sleep 0.02; done"  # for `let_go`


def let_go(service, job_id):
    service.engine.docker("exec", eventually(lambda: service.containers_of(job_id))[0], "touch", "/tmp/go")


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
    expect(page.get_by_role("link", name="Download all")).to_have_count(0)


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


def test_pictures_are_shown_and_nothing_from_a_job_runs_behind_a_proxy_too(service, visitor, student):
    files = {
        "plot.png": PNG,
        "drawing.svg": f'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7">{SCRIPT}</svg>',
        "page.html": SCRIPT,
        f"{MARKUP}.png": PNG,
    }
    job = student.finish("cp /src/out/* .", f'echo "{MARKUP}{SCRIPT}"', files={f"out/{n}": c for n, c in files.items()})
    # The browser sees a path prefix, which the signed links lack.
    visitor.url = f"{service.url}/prefix"
    visitor.context.route("**/prefix/**", lambda route: route.continue_(url=route.request.url.replace("/prefix", "")))
    page = visitor.sign_in(student, f"jobs/{job['id']}")

    expect(output(page).locator(".output")).to_have_text(MARKUP + SCRIPT)
    for name, width in (("plot.png", 1), ("drawing.svg", 7), (f"{MARKUP}.png", 1)):
        expect(page.get_by_role("img", name=name)).to_have_js_property("naturalWidth", width)
    expect(page.locator("main :is(img, script, iframe, object, embed)")).to_have_count(3)
    (picture := page.get_by_role("button", name="drawing.svg")).press("Enter")
    expect(page.get_by_role("dialog").get_by_role("img")).to_have_js_property("naturalWidth", 7)
    page.keyboard.press("Escape")
    expect(picture).to_be_focused()

    visitor.url = service.url
    for file in student.http("GET", f"/v1/jobs/{job['id']}/files").json["files"]:
        assert page.get_by_role("link", name=file["name"]).get_attribute("href").startswith("v1/builds/")
        with page.expect_download():  # even when its address is opened, a file is only saved
            page.evaluate("url => { location = url }", file["url"])


def test_files_and_links_are_counted_only_so_many_are_listed_and_a_stale_link_still_downloads(visitor, student):
    job = student.finish("for n in $(seq 210); do cp /src/a.png $n.png; done; ln -s 9.png 0.best", files={"a.png": PNG})
    page = visitor.sign_in(student, f"jobs/{job['id']}")
    expect(page.get_by_text("has 11 more files")).to_be_visible()
    expect(page.get_by_role("heading", name="Files")).to_contain_text("210 files and 1 link")
    expect(rows(page).first).to_have_text("0.best → 9.pnglink")
    page.locator(".files a").evaluate_all("links => links.forEach(a => a.search = a.search.replace(/=\\d+/, '=1'))")
    assert (rows(page).count(), page.locator("main img").count()) == (200, 12)
    assert saved_by(page, page.get_by_role("link", name="1.png", exact=True)).read_bytes() == PNG
    with zipfile.ZipFile(saved_by(page, page.get_by_role("link", name="Download all"))) as archive:
        assert len(archive.namelist()) == 211


def test_bars_change_in_place_and_a_failed_build_opens_at_its_first_error(visitor, student):
    bars = [
        r"[   ]\b\b\b\b#\b\b[##\n",
        r"10%%\e[2K\e[1G20%%\e[2K\e[G\e[32mok\e[m\n",
        r"a 1\nb 1\n\e[2A\e[2C2\e[E\e[Kb 2\n",
        r"\e[?25l🌑\b🌕 long\e[4D\e[Kend\n",
    ]
    build = "seq 9000; echo 'error: 0.5'; echo 'a.c:3:1: error: first'; seq 9000; echo 'a.c:4:1: error: second'; false"
    job = student.finish(f"printf '{''.join(bars)}'", build, "seq 99", keep_going=True)
    page = visitor.sign_in(student, f"jobs/{job['id']}")
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"Command 2 \(line \d+ of rai_build.yml\) failed"))
    expect(output(page).get_by_text("a.c:3:1: error: first", exact=True)).to_be_in_viewport()
    assert output(page).locator(".output").all_text_contents()[:5] == ["[## ]", "ok", "a 2", "b 2", "🌕 end"]
    steps = page.locator(".steps li")
    expect(steps).to_have_text([re.compile(text) for text in ("^1printf", r"^2seq.*falseFailed \d", r"^3seq 99\d")])

    tab_to(page, steps.first.get_by_role("button"))
    page.keyboard.press("Enter")
    expect(output(page).locator(".step").first).to_be_in_viewport()
    page.get_by_role("button", name="Jump to the end").click()
    expect(output(page).locator(".output").last).to_be_in_viewport()


def test_output_past_the_limit_is_said_to_be_gone_and_later_steps_keep_their_numbers(visitor, student):
    job = student.finish("seq 130000", "true", "seq 50000", "false")
    page = visitor.sign_in(student, f"jobs/{job['id']}")
    expect(page.get_by_text("gone for good")).to_contain_text(re.compile(r"limit of 1MiB, so \d+\.?\d* KiB"))
    expect(page.locator(".steps li")).to_have_text([re.compile("^1seq"), re.compile("^4falseFailed")])


def test_a_running_job_on_a_phone_with_a_slow_clock_and_a_bad_network(service, visitor, student):
    visitor.expected, page = ["net::ERR_"], visitor.page
    job = student.submit("sleep 1.2", f"printf '%070d\\n' $(seq 200); {WAIT}; echo turned; sleep 200")
    page.set_viewport_size({"width": PHONE["height"], "height": PHONE["width"]})
    page.clock.install(time=time.time() - 120)
    student.wait_for_output(job, "200")
    visitor.sign_in(student, f"jobs/{job}")
    expect(page.locator(".steps li")).to_have_text([re.compile(r"1\.2\d+ s$"), re.compile(r"Running \d+ s$")])
    expect(page.locator(".details")).to_contain_text(re.compile(r"Ran\d+ s"))

    page.set_viewport_size(PHONE)
    let_go(service, job)
    expect(output(page).get_by_text("turned", exact=True)).to_be_attached()
    assert output(page).evaluate("box => box.scrollHeight - box.scrollTop - box.clientHeight") < 2

    visitor.context.route("**/log", lambda route: route.abort(), times=1)
    (download := page.get_by_role("button", name="Download the log")).click()
    expect(page.get_by_role("alert")).to_contain_text("The log was not downloaded")
    assert saved_by(page, download).read_bytes() == student.log(job)
    expect(page.locator("#alert")).to_be_empty()

    visitor.context.set_offline(True)
    page.get_by_role("button", name="Cancel job").click()
    page.get_by_role("button", name="Yes, cancel it").click()
    page.get_by_role("link", name="Queue").click()  # which must not end the trying
    expect(page.get_by_role("alert")).to_contain_text(f"Job {job} is not cancelled yet")
    visitor.context.set_offline(False)
    expect(page.locator("#alert")).to_be_empty()
    assert student.wait(job)["state"] == "cancelled"


def test_a_groups_results_are_a_live_table_that_sorts_and_a_plot(service, visitor, student):
    write = f"""echo '{{"loss": '$LR', "note": "{MARKUP}"}}' > metrics.json"""
    project = student.project(f"[ $LR != 9 ] || {WAIT}", write)
    student.rai("-p", project, "--sweep", "LR=10,9,NaN,oops", "--detach")
    held = student.http("GET", "/v1/groups/1/jobs/1").json["id"]
    page = visitor.sign_in(student, f"jobs/{held}")
    page.get_by_role("link", name="group 1").click()
    expect(page.get_by_role("status")).to_have_text("1 running3 succeeded")
    expect(page.get_by_text("(index 3): its metrics.json is not JSON")).to_be_visible()
    let_go(service, held)
    expect(page.get_by_role("img", name="loss against LR: 2 jobs, from 9 to 10.")).to_be_visible()
    page.get_by_role("region", name="Results").get_by_role("link", name="loss").click()
    expect(rows(page).locator("td:nth-child(5)")).to_have_text(["9", "10", "NaN", ""])
    expect(rows(page).first).to_contain_text(MARKUP)
    page.set_viewport_size(PHONE)
    assert not visitor.scrolls_sideways()
