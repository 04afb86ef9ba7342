"""From `raid course add` to a student's terminal, with no key handed over. The provider is not ours."""

import base64
import re

import pytest
import yaml
from playwright.sync_api import expect

from tests.harness.browser import PHONE, Visitor, rows, saved_by, title
from tests.harness.clients import http
from tests.harness.provider import ITS_WARNINGS, running_provider

pytestmark = pytest.mark.filterwarnings(ITS_WARNINGS)


@pytest.fixture
def provider():
    with running_provider() as provider:
        yield provider


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def pass_the_provider_as(page, subject):
    page.locator("input[name=sub]").fill(subject)
    page.keyboard.press("Enter")


def test_an_instructor_and_a_student_get_in_and_revoke_what_they_got(deploy, provider, browser):
    service = deploy(**provider.settings)
    provider.knows("1", email="p.rof@example.edu", email_verified=True)
    provider.knows("2", email="cy@example.edu", email_verified=True)
    (link,) = re.findall(r"http\S+token=\S+", service.raid("course", "add", "cs", "--instructor", "prof").stderr)

    with browser.new_context(viewport=PHONE) as context:
        ours = (service.url, provider.url)  # the provider's form names a style sheet on the internet
        context.route(lambda url: not url.startswith(ours), lambda route: route.fulfill(body=""))
        page = (visitor := Visitor(context, service.url)).page
        page.goto(link)
        press(page, "Accept the invitation")
        press(page, "Link campus sign-in")
        pass_the_provider_as(page, "1")
        expect(page.get_by_role("banner")).to_contain_text("prof · instructor")
        press(page, "New key")
        page.get_by_label("Name").fill("laptop")
        press(page, "Make the key")
        prof = service.student_with(saved_by(page, page.get_by_role("button", name="Download")).read_text())
        press(page, "Done")
        assert not visitor.scrolls_sideways()

        session = {"Authorization": "Bearer " + page.evaluate("localStorage['rai-token /']")}
        roster = {"name": "roster.csv", "content": base64.b64encode(b"username,email\ncy,cy@example.edu\n").decode()}
        assert prof.http("POST", "/v1/courses/cs/roster", {"file": roster}, headers=session).status == 200
        assert "cy was not invited. They get in by campus sign-in" in prof.rai("staff", "invite").stderr
        with page.expect_response("**/v1/session"):
            press(page, "Sign out")
        assert http("GET", f"{service.url}/v1/whoami", headers=session).status == 401
        page.goto(link)
        expect(page.get_by_text("has been used")).to_be_visible()

        (profile := prof.home / ".rai_profile").unlink()  # this home is now the student's
        with prof.started("login", "--sso", env={"RAI_URL": service.url, "BROWSER": "true"}, text=True) as login:
            code = login.stdout.readline().strip()
            visitor.open("device")
            press(page, "Use your campus account")
            pass_the_provider_as(page, "2")
            expect(title(page)).to_have_text("Sign in a device")
            page.get_by_label("Code").fill(code.lower())
            press(page, "Continue")
            press(page, "Approve")
            assert login.wait(30) == 0
            assert "You are cy." in login.stderr.read()

        access_key = yaml.safe_load(profile.read_text())["profile"]["access_key"]
        key = rows(visitor.open("account")).filter(has_text=access_key)
        key.get_by_role("button", name="Revoke").click()
        page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
        expect(key).to_have_count(0)
        assert "key is wrong" in prof.rai("whoami").stderr
        assert [fault for fault in visitor.faults if "404" not in fault] == []
