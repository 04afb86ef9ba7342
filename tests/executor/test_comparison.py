"""When an output counts as the expected one, and what is shown of it."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rai_executor.suite import excerpts
from rai_executor.suite.comparison import first_difference


def difference(output, expected, tolerance=None):
    return first_difference(io.BytesIO(output), io.BytesIO(expected), tolerance)


@pytest.mark.parametrize("saved", [b"a 1\nb", b"a 1\r\nb\r\n", b"a 1\rb\r", b"\xef\xbb\xbfa 1 \t\nb \n\n \n"])
def test_line_ends_and_trailing_space_matter_on_neither_side(saved):
    assert (difference(saved, b"a 1\nb\n"), difference(b"a 1\nb\n", saved)) == (None, None)


@pytest.mark.parametrize(
    ("output", "line", "words"),
    [
        (b"", 1, 'nothing came where "a" was expected'),
        (b"a 1\n", 2, 'nothing came where "b" was expected'),
        (b"a 1\n\nb\n", 2, 'nothing came where "b" was expected'),
        (b"a 1\nb\n\nScore: 100", 4, '"Score" came where nothing was expected'),
        (b"a 1.0\nb\n", 1, '"1.0" came where "1" was expected'),
        (b" a  1\nb\n", 1, "only in its spacing"),
        (b"a " + b"7" * 5000, 1, f'"{"7" * 40}…" came where "1" was expected'),
    ],
)
def test_a_difference_is_placed_and_named(output, line, words):
    assert difference(output, b"a 1\nb\n") == (line, words)


@pytest.mark.parametrize(
    ("output", "expected", "is_right"),
    [
        (b"x=0.3339,  y=-0.0", b"x=0.3333, y=0", True),
        (b"1.0009e6", b"1000000", True),
        (b"1.002e6", b"1000000", False),
        (b"0.002", b"0", False),
        (b"-1", b"1", False),
        (b"nan", b"1", False),
        (b"nan inf", b"nan inf", True),
        (b"1e999", b"1", False),
        (b"1", b"1e999", False),
        (b"1 2", b"1", False),
        (b"1\n2", b"1 2", False),
        (b"y=1", b"x=1", False),
    ],
)
def test_a_tolerance_is_absolute_up_to_one_and_relative_beyond(output, expected, is_right):
    assert (difference(output, expected, 0.001) is None) == is_right


def test_bytes_that_are_no_text_are_still_told_apart():
    assert difference(b"\xff", b"\xff") is None
    assert difference(b"\xff", b"\xfe")


def test_an_excerpt_starts_shortly_before_the_wrong_line():
    lines = io.BytesIO(b"".join(b"%d\r\n" % number for number in range(1, 100)))
    assert excerpts.lines_of(lines, excerpts.first_line_for(50)).split() == [*map(str, range(48, 58)), "…"]


@settings(max_examples=30)
@given(st.binary(max_size=40), st.sampled_from([1, 500]))
def test_any_output_gives_short_text_that_a_terminal_can_show(data, times):
    for text in excerpts.lines_of(io.BytesIO(data * times), 1), excerpts.end_of(data * times):
        assert len(text.encode().decode()) <= 1000
        assert not set(text) & set("\0\x1b\r\x9b")
