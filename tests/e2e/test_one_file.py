"""`rai.pyz` and the wheel as the gateway serves them, on a Python that has nothing installed."""

import ensurepip
import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
import trustme
from packaging.specifiers import SpecifierSet

from rai_admin.bootstrap.client_file import client_for
from tests.harness.clients import http

ORIGINAL_PROFILE = """\
profile:
  firstname: Ada
  lastname: Lovelace
  username: {username}
  email: ada@example.edu
  access_key: {access_key}
  secret_key: {secret_key}
  affiliation: uiuc
  role: ece408_student
  team:
    name: engines
  dockerhub:
    username: ada
    password: unused
"""

NOTEBOOK = """
import asyncio, pkgutil, sys
import rai_client
from rai_client import Client

async def cell():
    client = Client()
    client.set_secret("TOKEN", "hunter2")
    job = client.submit(sys.argv[1], env={"LR": 0.1}).wait()
    await asyncio.to_thread(job.download, "~/out")
    print(job, await asyncio.to_thread(job.log))

asyncio.run(cell())
for module in pkgutil.walk_packages(rai_client.__path__, "rai_client."):
    if "._" not in module.name:
        __import__(module.name)
assert all(getattr(rai_client, name) for name in rai_client.__all__)
"""


def python_of(version):
    candidates = [shutil.which(f"python{version}")]
    if shutil.which("pyenv"):
        prefix = subprocess.run(["pyenv", "prefix", version], capture_output=True, text=True).stdout.strip()
        candidates.append(prefix and f"{prefix}/bin/python")
    # pyenv puts a name on the PATH even for a version that is not chosen, and then refuses to run it.
    working = (path for path in candidates if path and not subprocess.run([path, "-V"], capture_output=True).returncode)
    return next(working, None)


@pytest.fixture(scope="module")
def python():
    return [python_of("3.9") or sys.executable, "-I", "-S"]


@pytest.fixture(scope="module")
def pyz(service, tmp_path_factory):
    path = tmp_path_factory.mktemp("download") / "rai.pyz"
    path.write_bytes(http("GET", f"{service.url}/rai.pyz").body)
    return path


@pytest.fixture
def rai(python, pyz, student):
    def rai(*words, env=None, file=pyz, **options):
        command = [*python, file, *words]
        env = student.env | (env or {})
        result = subprocess.run(command, env=env, cwd=student.home, capture_output=True, text=True, **options)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return rai


def test_a_windows_project_runs_with_a_profile_of_the_original_which_has_no_address(rai, student):
    (student.home / ".rai_profile").write_text(ORIGINAL_PROFILE.format(**student.profile), newline="\r\n")
    files = {"go": "#!/bin/sh\r\nls /src > seen\r\n/src/b.sh\r\n", "b.sh": "echo done\r\n", "a.o": ""}
    project = student.project("/src/go", files=files | {".raiignore": "*.o\r\n"})

    result = rai("-p", project, "-o", "out", env={"HOME": str(project), "USERPROFILE": str(student.home)})

    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    assert "Sending b.sh, go with Unix line ends" in result.stderr
    assert (student.home / "out/seen").read_text().split() == ["b.sh", "go", "rai_build.yml"]


def test_pip_installs_the_library_alone_and_it_works_within_an_event_loop(python, service, student, tmp_path):
    (student.home / ".rai_profile").write_text(ORIGINAL_PROFILE.format(**student.profile))
    site, index = tmp_path / "site", f"{service.url}/python"

    def run(*words):
        env = student.env | {"PYTHONPATH": str(site), "PIP_CONFIG_FILE": os.devnull, "no_proxy": "*"}
        return subprocess.check_output([python[0], *words], env=env, cwd=tmp_path, text=True)

    pip = next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl")) / "pip"
    flags = "--isolated", "--disable-pip-version-check", "--no-cache-dir", "--no-compile"
    run(pip, "install", *flags, "--target", site, "--index-url", index, "rai-client")
    project = student.project("echo $LR $TOKEN; touch model", secrets=["TOKEN"])

    assert run("-S", "-c", NOTEBOOK, project) == f"<Job {student.job('last')['id']} succeeded> b'0.1 ***\\n'\n"
    assert (student.home / "out/model").exists()
    assert student.name in run("-S", site / "bin/rai", "whoami")
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "rai_client"}
    assert (site / "rai_client/py.typed").exists()


def test_every_module_of_the_client_can_be_imported_from_the_file(python, pyz):
    with zipfile.ZipFile(pyz) as archive:
        paths = [name for name in archive.namelist() if name.startswith("rai_client/") and name.endswith(".py")]
    modules = ", ".join(path[:-3].replace("/", ".") for path in paths if "__" not in path)
    code = f"import sys; sys.path.insert(0, sys.argv[1]); import {modules}, yaml; print(yaml.__file__)"
    assert subprocess.check_output([*python, "-c", code, pyz], text=True).startswith(str(pyz))


@pytest.mark.parametrize("words", [["buildinfo"], ["buildtime"], ["init"], ["completion"], ["queued"], ["history"]])
def test_its_other_commands_work(rai, words):
    result = rai(*words)
    assert (result.returncode, bool(result.stdout or result.stderr)) == (0, True)


def test_the_built_in_address_is_the_last_resort(rai, student):
    (elsewhere := student.home / "other.pyz").write_bytes(client_for("not an address"))
    assert rai("whoami", file=elsewhere).returncode == 0
    (student.home / ".rai_profile").write_text(ORIGINAL_PROFILE.format(**student.profile))
    assert rai("whoami", file=elsewhere, env={"RAI_URL": student.url}).returncode == 0
    assert "not an address" in rai("whoami", file=elsewhere).stderr


def test_it_holds_licences_and_nothing_compiled(pyz):
    assert pyz.read_bytes().startswith(b"#!/usr/bin/env python3\n")
    with zipfile.ZipFile(pyz) as archive:
        assert {os.path.splitext(name)[1] for name in archive.namelist()} == {".py", ".sh", ".txt", ".json"}
        licences = archive.read("LICENSES.txt").decode()
    assert all(text in licences for text in ("= rai-service", "Kirill Simonov", "Mozilla Public License"))


@pytest.mark.parametrize("library", ["pyyaml", "pathspec"])
def test_its_libraries_still_support_its_oldest_python(library):
    assert "3.9" in SpecifierSet(metadata.metadata(library)["Requires-Python"])


def test_behind_a_proxy_it_has_the_proxys_address_and_is_not_cached(service):
    answer = http("GET", f"{service.url}/rai.pyz", headers={"Forwarded": "proto=https;host=rai.test"})
    address = zipfile.ZipFile(io.BytesIO(answer.body)).read("rai_client/address.json")
    assert (json.loads(address), answer.headers["Cache-Control"]) == ({"url": "https://rai.test"}, "no-store")


def test_login_needs_only_the_keys_even_with_a_private_certificate(rai, deploy, student, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    secure = deploy(start=False, tls_cert=tmp_path / "tls.pem")
    url = f"https://{secure.settings['listen']}"
    fetch = ["curl", "-sf", "--noproxy", "*", "--cacert", tmp_path / "ca.pem", "-o", tmp_path / "rai.pyz"]
    server = secure.launch("serve", listen=secure.settings["listen"])
    server.wait_until(lambda: subprocess.run([*fetch, f"{url}/rai.pyz"]).returncode == 0)
    (student.home / ".rai_profile").unlink()

    answers = "\n{access_key}\n{secret_key}\n".format(**secure.student().profile)
    assert rai("login", file=tmp_path / "rai.pyz", input=answers).returncode == 0
    assert url in student.rai("whoami").stdout


@pytest.mark.parametrize("version", ["2.7", "3.8"])
def test_an_older_python_is_told_so(pyz, version):
    pretence = f"import runpy, sys; sys.version_info = ({version.replace('.', ',')}); runpy.run_path(sys.argv[1])"
    command = [real] if (real := python_of(version)) else [sys.executable, "-c", pretence]
    result = subprocess.run([*command, pyz], capture_output=True, text=True)
    assert result.returncode == 125
    assert result.stderr.startswith(f"rai needs Python 3.9 or newer, and this is {version}. ")
