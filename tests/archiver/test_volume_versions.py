"""Merging two writers' trees, and choosing the packs to empty."""

import random
from collections import Counter

import pytest

from rai_archiver.volumes.merge import changes, merge
from rai_archiver.volumes.repacking import MAX_SMALL_PACKS, packs_to_empty
from rai_shared.models.sources import Entry
from rai_shared.units import MIB

FOLDER = ""


def tree(contents):
    return sorted(Entry(path, "file" if text else "folder", 0o644, 0, digest=text) for path, text in contents.items())


def merged(base, theirs, ours):
    entries, conflicts = merge(tree(ours), changes(tree(base), tree(theirs)), "me")
    return {entry.path: entry.digest for entry in entries}, [conflict.path for conflict in conflicts]


@pytest.mark.parametrize(
    ("base", "theirs", "ours", "expected", "conflicts"),
    [
        ({"a": "0", "b": "0"}, {"a": "1", "b": "0"}, {"a": "0", "c": "2"}, {"a": "1", "c": "2"}, []),
        ({"a": "0"}, {"a": "1"}, {"a": "1"}, {"a": "1"}, []),
        ({"a": "0"}, {"a": "1"}, {"a": "2"}, {"a": "1", "a.conflict-me": "2"}, ["a"]),
        ({"a": "0"}, {}, {"a": "2"}, {"a": "2"}, ["a"]),
        ({"a": "0"}, {"a": "1"}, {}, {"a": "1"}, ["a"]),
        ({"d": FOLDER}, {}, {"d": FOLDER, "d/a": "2"}, {"d": FOLDER, "d/a": "2"}, []),
        ({}, {"d": "1"}, {"d": FOLDER}, {"d": FOLDER, "d.conflict-me": "1"}, ["d"]),
    ],
)
def test_what_becomes_of_two_writers_changes(base, theirs, ours, expected, conflicts):
    assert merged(base, theirs, ours) == (expected, conflicts)


def test_any_two_writers_keep_their_new_contents_in_a_whole_tree():
    chance = random.Random(1)

    def some_tree(writer, prefix=""):
        contents = {}
        for path in (prefix + name for name in "ab" if chance.random() < 0.7):
            is_folder = len(path) < 4 and chance.random() < 0.5
            contents[path] = FOLDER if is_folder else f"{chance.choice([writer, 'base'])} {path}"
            contents |= some_tree(writer, f"{path}/") if is_folder else {}
        return contents

    for _ in range(1000):
        base, theirs, ours = map(some_tree, ("base", "theirs", "ours"))
        result, _ = merged(base, theirs, ours)
        assert {*theirs.values(), *ours.values()} - {*base.values(), FOLDER} <= set(result.values())
        assert all(result.get(path.rpartition("/")[0]) == FOLDER for path in result if "/" in path)


def test_packs_are_emptied_if_they_are_mostly_unused_or_small_and_many():
    large = Counter(full=60 * MIB, sparse=5 * MIB)
    assert packs_to_empty(large, dict.fromkeys(large, 64 * MIB)) == {"sparse"}
    few, many = (Counter(dict.fromkeys(map(str, range(MAX_SMALL_PACKS + more)), 1)) for more in (0, 1))
    assert (packs_to_empty(few, few), packs_to_empty(many, many)) == (set(), set(many))
