"""Which files a setup names, and what its image is known by."""

import hashlib
import posixpath

import pytest

from rai_executor.drivers import Image
from rai_executor.setup.named_files import named_files
from rai_executor.setup.recipe import Recipe
from rai_executor.setup_registry import SetupRegistry
from rai_executor.verdict import JobOver
from rai_shared.models.sources import Entry
from rai_shared.settings import Settings
from rai_shared.spec import SpecError, read_spec
from tests.harness import records

PROJECT = {
    "train.py": "import numpy",
    "plain.txt": "wandb\nnumpy==2.*  # for train.py\n",
    "reqs/dev.txt": "\ufeff-r base.txt\r\n-c ../plain.txt\r\n",
    "reqs/base.txt": "-r dev.txt\n",
    "setup.sh": '. /etc/profile; ls *\npip install -r "$(dirname "$0")/plain.txt" \\\n ./lib',
    "lib/a.py": "",
    "lib/deep/b.txt": "train.py",
    "wandb/run.log": "",
    "wheels/a.whl": "",
    "wheels/.b.whl": "",
    "wheels/notes": "",
    "my file": "",
}
LIB = "lib/a.py", "lib/deep/b.txt"
BASE = Image("sha256:1", "amd64", (), (), (), ())


class Files:
    def __init__(self, files, links=()):
        self._files = files
        folders = {path[:at] for path in files for at, letter in enumerate(path) if letter == "/"}
        self.entries = [Entry(path, "folder", 0o755, 0) for path in sorted(folders)]
        self.entries += [
            Entry(path, "file", 0o644, 0, len(text), hashlib.sha256(text.encode()).hexdigest())
            for path, text in files.items()
        ]
        self.entries += [Entry(path, "link", 0o777, 0, target=target) for path, target in links]

    def content_of(self, entry):
        return [self._files[entry.path].encode()]


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("apt-get update && apt-get install -y lib wandb # as train.py needs", ()),
        ("cd /src && pip install -r plain.txt", ("plain.txt",)),
        ("pip install --requirement=/src/reqs/dev.txt", ("reqs/dev.txt", "reqs/base.txt", "plain.txt")),
        ("sh -c 'pip install -r $RAI_SOURCE_DIR/plain.txt'", ("plain.txt",)),
        ("bash setup.sh", ("setup.sh", "plain.txt", *LIB)),
        (". ./plain.txt", ("plain.txt",)),
        ("pip install wheels/*.whl", ("wheels/a.whl",)),
        ("pip install wandb; cp -r lib /opt", LIB),
        ("cp 'my file' /opt/train.py ../train.py missing", ("my file",)),
        ("cat my\\ file", ("my file",)),
        ("pip install -r link loop", ("link", "loop", "plain.txt")),
        ("pip install .", (*PROJECT, "link", "loop")),
        ("pip install '.[test]'", (*PROJECT, "link", "loop")),
    ],
)
def test_a_command_names_these_files_and_no_others(command, named):
    entries = named_files([command], Files(PROJECT, [("link", "plain.txt"), ("loop", "loop")]))
    assert {each.path for each in entries if each.kind != "folder"} == set(named)
    assert all(posixpath.dirname(each.path) in ("", *(e.path for e in entries[:at])) for at, each in enumerate(entries))


def test_patterns_without_end_are_refused(monkeypatch):
    monkeypatch.setattr("rai_executor.setup.named_files._MAX_COMPARISONS", 1000)
    with pytest.raises(JobOver, match="too many patterns"):
        named_files([f"ls *.{number}" for number in range(20)], Files(PROJECT))


def test_the_fingerprint_is_of_the_user_the_base_the_commands_and_the_files():
    def fingerprint(base=BASE, command="true", text="", **fields):
        return Recipe(base, records.work(command, **fields), Files({"a": text})).fingerprint()

    other_base = Image("sha256:2", "amd64", (), (), (), ())
    others = fingerprint(other_base), fingerprint(command=":"), fingerprint(text="1"), fingerprint(namespace="bob")
    assert len({fingerprint(), *others}) == 5
    assert fingerprint(limits=records.LIMITS.but(time=1)) == fingerprint()


def test_the_operators_login_goes_only_to_the_operators_repository():
    registry = SetupRegistry.of(Settings(setup_repository="host.example/rai/setups", setup_login="rai:pass:word"))
    assert registry.login_for(registry.name_for("ada", "sha256:12")).password == "pass:word"
    assert registry.login_for("other.example/rai/setups:ada-12") is None


def test_a_setup_beside_a_dockerfile_is_refused_with_its_line():
    with pytest.raises(SpecError, match=r"line 2: .* into the Dockerfile"):
        read_spec("rai_build.yml", b"commands:\n  setup: [a]\n  build_image: {image_name: b}")
