"""Small images made from this machine's own programs, since no registry may be in reach."""

import io
import os
import platform
import re
import shutil
import subprocess
import tarfile

BUSYBOX = "rai-test/busybox:1"  # its only shell is sh
BASH = "rai-test/bash:1"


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


def import_image(engine, name, root, *changes):
    engine.docker("import", *(f"--change={change}" for change in changes), "-", name, input=root)


def import_test_images(engine):
    import_image(engine, BUSYBOX, root_tar())
    import_image(engine, BASH, root_tar("bash"), "ENV FROM_THE_IMAGE=kept", 'ENTRYPOINT ["/bin/false"]')


def debian_root(cache, *packages):
    """A real Debian, from this machine's mirror. It takes a while, so it is kept between runs."""
    path = cache / f"debian-{'-'.join(packages)}.tar"
    if not path.exists():
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        components = "main,universe" if platform.freedesktop_os_release()["ID"] == "ubuntu" else "main"
        command = ["mmdebstrap", "--variant=essential", f"--include={','.join(packages)}", f"--components={components}"]
        draft = path.with_suffix(f".{os.getpid()}.tar")
        subprocess.run([*command, release, draft], check=True, capture_output=True)
        draft.rename(path)
    return path
