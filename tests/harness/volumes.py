"""A user's volumes, by way of the `rai` command."""

import secrets


def put(student, name, files):
    """Adds them to the folder from which it was last put."""
    (folder := student.home / f"volume-{name}").mkdir(exist_ok=True)
    for path, text in files.items():
        (folder / path).write_text(text)
    result = student.rai("volume", "put", name, folder)
    assert result.returncode == 0, result.stderr


def files_in(student, name):
    result = student.rai("volume", "get", name, folder := student.home / secrets.token_hex(4))
    assert result.returncode == 0, result.stderr
    return {path.name: path.read_text() for path in folder.iterdir()}
