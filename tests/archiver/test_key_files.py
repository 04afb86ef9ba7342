"""A profile is left out of every kind of upload, whatever it is called, and what only looks like one is not."""

import io
import os
import subprocess

import pytest

from rai_archiver.sources.archive_reader import members_of
from rai_archiver.sources.packer import Packer
from rai_client.cli.console import Console
from rai_client.condor.translate.inputs import Inputs
from rai_client.project import scanner
from rai_shared.models.users import new_keys
from tests.harness.clients import tar_of

ACCESS, SECRET = new_keys()
FORM = "profile:\n  username: sam\n  access_key: {}\n  secret_key: {}\n  url: https://rai.example.edu\n"
ISSUED, OTHER = FORM.format(ACCESS, SECRET), FORM.format("akOLD", "skOLD")
CERTIFICATE = "  certificate: |\n" + f"    {'A' * 64}\n" * 90
KEY_FILES = {
    "sam.rai_profile": ISSUED,
    "rai_profile": OTHER,
    "a/notepad.txt": OTHER.replace("\n", "\r\n").encode("utf-8-sig"),
    "a/powershell.txt": ("# Zoë\u2019s\r\n" + OTHER.replace("\n", "\r\n")).encode("utf-16"),
    "a/big-endian": OTHER.encode("utf-16-be"),
    "a/code-page": OTHER.replace("sam", "zoë").replace("\n", "\r").encode("cp1252"),
    "a/pasted.md": "```yaml\n" + OTHER.replace("  ", "\u00a0\u00a0").replace("skOLD", '"skOLD"  # mine') + "```\n",
    "a/flat.yml": "url: https://rai.example.edu\naccess_key: akOLD\nSecret-Key:\tskOLD\n",
    "a/oldest.env": "export RAI_ACCESS_KEY=Qm9i\nexport RAI_SECRET_KEY=aGVsbG8/+=\n",
    "a/keys.json": f'{{"profile": {{"access_key": "{ACCESS}", "secret_key": "{SECRET}"}}}}',
    "a/mail.eml": f"Dear Sam,\n\nhere are your keys.\n\n{ISSUED}\nYours, the staff\n",
    "a/textedit.rtf": "{\\rtf1\\ansi " + ISSUED.replace("\n", "\\\n") + "}",
    "a/login": ISSUED.replace("  access", CERTIFICATE + "  access").encode("utf-16"),
    "a/bundle": ISSUED + CERTIFICATE * 30,
    ".rai_profile~": OTHER,
    "#.rai_profile#": OTHER,
    ".rai_profile.swp": (b"b0VIM 9.0" + b"\0".join(reversed(ISSUED.encode().split(b"\n"))).rjust(12279, b"\0")),
    "profiles/mail-merge.csv": ("\ufeffusername,name,email,team,profile\r\n" + "sam,Sam,s@x,,/p/sam\r\n" * 2000),
    "profiles/sam.rai_profile": ISSUED,
}
INNOCENT = {
    "README.md": f"# Keys\n\nSave this as your profile:\n\n```yaml\n{OTHER}```\n",
    "a/example.rai_profile": FORM.format("ak...", "sk..."),
    "a/template.yml": FORM.format("XXXXXXXX", "XXXXXXXX"),
    "a/template.txt": FORM.format("YOUR_ACCESS_KEY", "YOUR_SECRET_KEY"),
    "a/angles.yml": FORM.format("<access key>", "<secret key>"),
    "a/test_keys.py": f'import yaml\n\nTEXT = """\n{OTHER}"""\n',
    "a/settings.py": "access_key = None\nsecret_key = None\n",
    "a/minio.yml": "url: http://minio:9000\naccess_key: minio\nsecret_key: minio123\n",
    "a/ci.yml": "env:\n  RAI_SECRET_KEY: ${{ secrets.RAI }}\n",
    "a/roster.csv": "username,name,email,team\nsam,Sam,s@x,\n",
    "a/data.bin": bytes(range(256)) * 200,
    "a/empty": "",
}


@pytest.fixture
def folder(tmp_path):
    for name, content in (KEY_FILES | INNOCENT).items():
        (path := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / "project"


def repacked(upload):
    packer = Packer(pack := io.BytesIO(), "pack", max_size=1 << 20, max_files=100)
    with members_of(io.BytesIO(upload), 100) as members:
        packer.add_all(members)
    return packer, pack.getvalue()


def test_the_client_leaves_them_out_and_says_so(folder, capsys):
    assert {item.name for item in scanner.scan(folder, (), 100, Console())} == {"a", *INNOCENT}
    said = capsys.readouterr().err
    assert "Not sending #.rai_profile#, " in said
    assert f"and {len(KEY_FILES) - 10} more" in said


def test_so_do_a_submit_files_inputs(folder, tmp_path):
    inputs = Inputs(None, 100, str(tmp_path))
    inputs.add(str(folder))
    assert {item.name.partition("/")[2] for item in inputs.items if os.path.isfile(item.path)} == set(INNOCENT)
    assert len(inputs.notes) == len(KEY_FILES)


def test_so_does_the_archiver_and_it_keeps_no_byte_of_them():
    packer, pack = repacked(tar_of(KEY_FILES | INNOCENT))
    assert (set(packer.entries), packer.key_files) == ({"a", "profiles", *INNOCENT}, set(KEY_FILES))
    assert pack == b"".join(each.encode() if isinstance(each, str) else each for each in INNOCENT.values())


def test_a_hard_link_to_a_profile_is_left_out_with_it(tmp_path):
    (tmp_path / "one").write_text(ISSUED)
    os.link(tmp_path / "one", tmp_path / "two")
    packer, _ = repacked(subprocess.check_output(["tar", "-c", "one", "two"], cwd=tmp_path))
    assert (packer.entries, packer.key_files) == ({}, {"one", "two"})
