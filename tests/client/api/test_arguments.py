"""What users' own code may pass to the library by mistake."""

import pytest

from rai_client import Client, Failure


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda client: Client("~/.rai_profile"), "profile"),
        (lambda client: client.submit(None), "folder"),
        (lambda client: client.submit(".", spec={"commands": {"build": ["ls"]}}), "spec"),
        (lambda client: client.submit(".", env=["A=1"]), "env"),
        (lambda client: client.submit(".", after=1.5), "after"),
        (lambda client: client.submit(".", after=[None]), "An earlier job"),
        (lambda client: client.submit(".", inputs=["last:/in"]), "inputs"),
        (lambda client: client.job(7), "job_id"),
        (lambda client: list(client.jobs("7")), "count"),
        (lambda client: client.job("a" * 14).download(None), "folder"),
        (lambda client: client.set_secret("TOKEN", b"hunter2"), "value"),
        (lambda client: client.put_volume(None, "."), "name"),
        (lambda client: client.get_volume("data", 3), "folder"),
    ],
)
def test_a_wrong_type_is_named_before_anything_is_sent(call, name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable, value in {"RAI_URL": "http://127.0.0.1", "RAI_ACCESS_KEY": "a", "RAI_SECRET_KEY": "s"}.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setattr("rai_client.api.transport.Transport.open", lambda *_, **__: pytest.fail("It has asked."))
    monkeypatch.setattr("rai_client.api.transport.Transport.call", lambda *_, **__: pytest.fail("It has asked."))
    with pytest.raises(Failure, match=f"^{name} cannot be of the type") as raised:
        call(Client())
    assert isinstance(raised.value, TypeError)
