"""The profile, as people save it."""

import contextlib
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rai_client.errors import Failure
from rai_client.profile import load_profile
from rai_shared.models.fleet import Address
from rai_shared.profiles import profile_text

PROFILE = """\
profile:
  username: ada
  access_key: 0123
  secret_key: sk1e5
  url: https://rai.test:8640
  certificate: |
    first
    last==
"""
VALUES = ("https://rai.test:8640", "0123", "sk1e5", "first\nlast==")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("RAI_", "USERPROFILE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def loaded(home, content, name=".rai_profile"):
    (home / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_profile()[1:5]


@pytest.mark.parametrize(
    "content",
    [
        PROFILE,
        PROFILE.replace("\n", "\r\n").encode("utf-8-sig"),
        PROFILE.replace("\n", "\r\n").encode("utf-16"),
        PROFILE.replace("  ", "\t"),
        PROFILE.replace("  username", "\tusername"),
        PROFILE.replace("  ", "    ").replace("    url", "\turl"),
        PROFILE.replace(" ", "\u00a0"),
        PROFILE.replace(": ", ":\t"),
        PROFILE.replace("key: ", "key:"),
        PROFILE.replace("access_key", "Access-Key"),
        PROFILE.removeprefix("profile:\n"),
        f"```yaml\n{PROFILE}```\n",
    ],
)
def test_a_profile_is_read_however_it_was_saved(home, content):
    assert loaded(home, content) == VALUES


@pytest.mark.parametrize("team", [None, "Team 7"])
@pytest.mark.parametrize("certificate", [None, "-----BEGIN CERTIFICATE-----\nMI+/9a==\n-----END CERTIFICATE-----"])
def test_a_profile_as_the_service_issues_it_is_read_alike_without_yaml(home, monkeypatch, team, certificate):
    text = profile_text("ada.l-2", "ak01", "sk1e5", Address(url=VALUES[0], certificate=certificate), team)
    by_yaml = loaded(home, f"{text}# edited")
    assert by_yaml == (VALUES[0], "ak01", "sk1e5", certificate or "")
    monkeypatch.setitem(sys.modules, "yaml", None)
    assert loaded(home, text) == loaded(home, text.replace("\n", "\r\n")) == by_yaml


def test_a_profile_of_shell_variables_is_read(home):
    text = "export RAI_ACCESS_KEY='0123'\nRAI_SECRET_KEY=sk1e5\nRAI_URL=https://rai.test:8640\n"
    assert loaded(home, text)[:3] == VALUES[:3]


@pytest.mark.parametrize("name", [".rai_profile.txt", ".RAI_Profile", ".rai.profile"])
def test_a_profile_is_found_under_the_names_that_people_give_it(home, name):
    assert loaded(home, PROFILE, name) == VALUES


def test_a_variable_wins_over_the_file(home, monkeypatch):
    monkeypatch.setenv("RAI_URL", "https://other.test")
    assert loaded(home, PROFILE) == ("https://other.test", *VALUES[1:])


def test_a_missing_profile_is_named(monkeypatch):
    with pytest.raises(Failure, match=r"There is no .*\.rai_profile"):
        load_profile()
    monkeypatch.setenv("RAI_PROFILE", "~/absent")
    with pytest.raises(Failure, match="RAI_PROFILE names ~/absent"):
        load_profile()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no `access_key:` line"),
        (PROFILE.replace("url", "uri"), "has no `url:` line"),
        (PROFILE.replace("  secret", "     secret"), "line 4: this is not valid YAML"),
        ("sk1e5", "must hold `profile:`"),
        (PROFILE.replace("ada", "adé").encode("latin-1"), "line 2: this is not UTF-8"),
    ],
)
def test_a_broken_profile_is_explained_without_its_secret(home, content, cause):
    with pytest.raises(Failure, match=cause) as caught:
        loaded(home, content)
    assert "sk1e5" not in str(caught.value).replace(str(home), "")


@given(at=st.integers(0, len(PROFILE)), added=st.binary(max_size=4) | st.text(":-[{&*!'\"\\U\n ").map(str.encode))
def test_any_edit_is_read_or_explained(home, at, added):
    with contextlib.suppress(Failure):
        assert all(loaded(home, PROFILE[:at].encode() + added + PROFILE[at:].encode())[:3])
