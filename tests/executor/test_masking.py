"""Secrets are taken out of a job's output, however it is cut."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rai_executor.output.masking import Masker
from rai_shared.models.output import Kind

KEY = "-----BEGIN-----\nc2VjcmV0IGxpbmU\nQw==\n-----END-----"


def masked(secrets, *chunks, finish=True):
    shown = bytearray()
    masker = Masker(secrets, lambda kind, data: shown.extend(data))
    for chunk in chunks:
        masker.feed(Kind.STDOUT, chunk.encode())
    if finish:
        masker.finish()
    return shown.decode()


@pytest.mark.parametrize(
    ("secrets", "printed", "shown"),
    [
        (["tok€n"], "a tok€n, tok€ntok€n tok", "a ***, ****** tok"),
        (["inner", "an inner part"], "an inner part; inner", "***; ***"),
        ([" padded\n"], "[padded]\n", "[***]\n"),
        ([KEY], f"{KEY}\n", "***\n"),
        ([KEY], f"{KEY}\n".replace("\n", "\r\n"), "***\r\n"),
        ([KEY], " ".join(KEY.split()), "***"),
        ([KEY], "2: c2VjcmV0IGxpbmU\n", "2: ***\n"),
        (["a\r\nb"], "a\r\nb a\r\r\nb a\r b", "*** *** ***"),
        (['{\n  "key": "abc"\n}'], '{"other": 1}\n', '{"other": 1}\n'),
        ([], "plain", "plain"),
    ],
)
def test_each_way_to_print_a_secret_is_masked_whole_and_letter_by_letter(secrets, printed, shown):
    assert masked(secrets, printed) == masked(secrets, *printed) == shown


def test_only_what_may_begin_a_secret_is_held_back():
    assert masked(["hf_abc", KEY], "hf_x 50%", finish=False) == "hf_x 50%"
    assert masked(["hf_abc", KEY], "is hf_a", finish=False) == "is "


def test_the_other_stream_and_a_step_pass_between_two_halves():
    shown = []
    masker = Masker(["token"], lambda *piece: shown.append(piece))
    for piece in [(Kind.STDOUT, b"to"), (Kind.STDERR, b"oops"), (Kind.STEP, b"next to"), (Kind.STDOUT, b"ken")]:
        masker.feed(*piece)
    assert shown == [(Kind.STDERR, b"oops"), (Kind.STEP, b"next to"), (Kind.STDOUT, b"***")]


@given(
    st.lists(st.text("ab\n", min_size=1, max_size=5).filter(str.strip), max_size=3),
    st.text("ab \n", max_size=40),
    st.sets(st.integers(0, 40)),
)
def test_no_secret_is_left_and_the_cuts_change_nothing(secrets, printed, cuts):
    chunks = [printed[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert (shown := masked(secrets, *chunks)) == masked(secrets, printed)
    assert not any(secret in shown for secret in secrets)
    assert shown.startswith(masked(secrets, *chunks[:-1], finish=False))  # which an adopted job relies on
