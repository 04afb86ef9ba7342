"""Small images made from this machine's own programs, since no registry may be in reach."""

import fcntl
import gzip
import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from rai_shared.models.hardware import architecture_named
from tests.harness.clients import basic, http, tar_of

BUSYBOX = "rai-test/busybox:1"  # its only shell is sh
BASH = "rai-test/bash:1"
DEBIAN = "rai-test/debian:1"
MPI_EXAMPLE = Path(__file__).parents[2] / "examples/mpi"
_QUICK_INSTALL = "force-unsafe-io", *(f"path-exclude=/usr/share/{name}/*" for name in ("doc", "locale"))


def root_tar(*programs, files=None):
    """busybox, the named programs with their libraries, and any other files."""
    packed, busybox = io.BytesIO(), shutil.which("busybox")
    names = {os.path.basename(program) for program in programs}
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as tar:

        def add(name, kind, content=b"", target=""):
            info = tarfile.TarInfo(name)
            info.type, info.mode, info.size, info.linkname = kind, 0o755, len(content), target
            tar.addfile(info, io.BytesIO(content))

        for folder in ("tmp", "opt", "root"):
            add(folder, tarfile.DIRTYPE)
        for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()) - names - {"busybox"}:
            add(f"bin/{applet}", tarfile.SYMTYPE, target="busybox")
        libraries = set()
        for program in map(shutil.which, ("busybox", *programs)):
            tar.add(program, f"bin/{os.path.basename(program)}")
            libraries.update(
                re.findall(r"/\S+", subprocess.run(["ldd", program], capture_output=True, text=True).stdout)
            )
        for library in libraries:
            tar.add(library, library.lstrip("/"))
        for name, content in {"etc/passwd": b"root:x:0:0::/root:/bin/sh\n", **(files or {})}.items():
            add(name, tarfile.REGTYPE, content)
    return packed.getvalue()


def docker_archive(root, name, **config):
    """As `docker save` writes one. `config` is an image's own, such as Env=["A=b"]."""
    manifest = [{"Config": "config.json", "RepoTags": [name if ":" in name else f"{name}:1"], "Layers": ["layer.tar"]}]
    files = {"config.json": _configuration(root, config), "manifest.json": json.dumps(manifest), "layer.tar": root}
    return tar_of(files, mode="w")


def push_image(name, root, login=None, **config):
    """To a registry on loopback, with no engine."""
    host, repository, tag = re.fullmatch(r"(.*?)/(.*):(.*)", name).groups()
    url, keys = f"http://{host}/v2/{repository}", basic(*login) if login else {}

    def push(blob, kind):
        place = http("POST", f"{url}/blobs/uploads/", b"", keys).headers["Location"]
        answer = http(
            "PUT", f"{place}&digest={_digest(blob)}", blob, keys | {"Content-Type": "application/octet-stream"}
        )
        assert answer.status == 201, answer.body
        return {"mediaType": f"application/vnd.docker.{kind}", "size": len(blob), "digest": _digest(blob)}

    manifest = {
        "schemaVersion": 2,
        "mediaType": (kind := "application/vnd.docker.distribution.manifest.v2+json"),
        "config": push(_configuration(root, config), "container.image.v1+json"),
        "layers": [push(gzip.compress(root, 1), "image.rootfs.diff.tar.gzip")],
    }
    answer = http("PUT", f"{url}/manifests/{tag}", json.dumps(manifest).encode(), keys | {"Content-Type": kind})
    assert answer.status == 201, answer.body
    return name


def _configuration(root, config):
    layers, architecture = {"type": "layers", "diff_ids": [_digest(root)]}, architecture_named(platform.machine())
    return json.dumps({"architecture": architecture, "os": "linux", "config": config, "rootfs": layers}).encode()


def _digest(blob):
    return f"sha256:{hashlib.sha256(blob).hexdigest()}"


def import_image(engine, name, root, *changes):
    engine.docker("import", *(f"--change={change}" for change in changes), "-", name, input=root)


def import_test_images(engine):
    import_image(engine, BUSYBOX, root_tar())
    import_image(engine, BASH, root_tar("bash"), "ENV FROM_THE_IMAGE=kept", 'ENTRYPOINT ["/bin/false"]')


def import_debian(engine, cache):
    """One image serves every test that needs real packages, since each costs a minute to bootstrap."""
    for_mpi = re.search(r"\\\n +(.*)", (MPI_EXAMPLE / "Dockerfile").read_text())[1].split()
    engine.docker("import", debian_root(cache, *for_mpi, "g++", "make", "cmake", "gdb", "python3-pip"), DEBIAN)
    return DEBIAN


def debian_root(cache, *packages):
    """A real Debian, from this machine's mirror. It is built by one worker, and kept between runs."""
    system = platform.freedesktop_os_release()
    path = cache / f"{system['VERSION_CODENAME']}-{'-'.join(packages)}.tar"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            command = ["mmdebstrap", "--variant=essential", f"--include={','.join(packages)}"]
            command += [f"--components={'main,universe' if system['ID'] == 'ubuntu' else 'main'}"]
            command += [f"--dpkgopt={option}" for option in _QUICK_INSTALL]
            draft = path.with_suffix(".draft.tar")
            subprocess.run([*command, system["VERSION_CODENAME"], draft], check=True, capture_output=True)
            draft.rename(path)
    return path
