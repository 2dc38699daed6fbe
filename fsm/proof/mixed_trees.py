"""The two mixed trees: the old tests with the new code, and the new tests with the old code."""

import posixpath
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from fsm.git.history import Difference, Entry
from fsm.proof.candidate import Candidate
from fsm.protocol.observations import Outcome
from fsm.protocol.paths import covered
from fsm.syntax.definitions import tests_in
from fsm.syntax.inline_tests import with_tests_of

# A runner loads these unasked, for all the tests beside or below them.
LOADED_UNASKED = ("**/conftest.py", "**/__init__.py", "**/__mocks__", "**/*_test.go")
NOT_RUN = (".md", ".rst")
SHORTEST_NAME = 3


class MixedTree(NamedTuple):
    tree: str
    selection: tuple[str, ...]  # the tests that the swapped files can reach


def _nearest_tests(path: str, places: set[str]) -> list[str]:
    """The tests under the closest folder above `path` that has any."""
    for folder in PurePosixPath(path).parents:
        if found := [place for place in places if PurePosixPath(place).is_relative_to(folder)]:
            return found
    return []


def _users(candidate: Candidate, tree: str, helpers: list[Difference], places: set[str]) -> Iterator[str]:
    """The tests that a helper, fixture or snapshot serves: those that name it, or else those around it."""
    named = [item for item in helpers if not covered(item.path, LOADED_UNASKED)]
    stems = {item.path: posixpath.basename(item.path).partition(".")[0] for item in named}
    words = {stem for stem in stems.values() if len(stem) >= SHORTEST_NAME}
    found = filter(candidate.is_test, candidate.repository.files_holding(tree, words))
    texts = {path: candidate.text(tree, path) or "" for path in found}
    for item in helpers:
        stem = stems.get(item.path, "")
        users = [path for path, text in texts.items() if stem in words and stem in text and path != item.path]
        users += [place for place in places if stem and posixpath.basename(place).partition(".")[0] == stem]
        direct = [path for path in users if path in places or tests_in(path, texts[path])]
        yield from direct
        is_new_here = candidate.history.entry(tree, item.path) is None
        if len(direct) < len(users) or not (users or (is_new_here and item in named)):
            yield from _nearest_tests(item.path, places)


def _mix(candidate: Candidate, outcomes: Iterable[Outcome], *, old_tests: bool) -> MixedTree:
    """`outcomes` are of the side that the tests come from."""
    history = candidate.history
    code, tests = (candidate.tree, candidate.base_tree) if old_tests else (candidate.base_tree, candidate.tree)
    places = {detail.path for outcome in outcomes for detail in outcome.details.values()}
    swapped: dict[str, Entry | None] = {}
    selection, helpers = set(), []
    for item in candidate.differences:
        if not candidate.is_test(item.path):
            continue
        swapped[item.path] = item.old if old_tests else item.new
        edit = candidate.edit_of.get(item.path)
        sides = (edit.old, edit.new) if edit else ()
        if item.path in places or any(text and tests_in(item.path, text) for text in sides):
            selection |= {item.path} if swapped[item.path] else set()
        elif not item.path.endswith(NOT_RUN) and (not edit or "".join(filter(None, sides)).strip()):
            helpers.append(item)
    for edit in candidate.inline:
        own, other = (edit.new, edit.old) if old_tests else (edit.old, edit.new)
        swapped[edit.path] = history.blob(with_tests_of(edit.path, own or "", other or "").encode())
        selection.add(edit.path)
    selection.update(_users(candidate, tests, helpers, places))
    if not places:  # no runner names its tests, so any file may be one
        selection.update(item.path for item in helpers if swapped[item.path])
    tree = history.overlay(code, swapped) if swapped else code
    return MixedTree(tree, tuple(sorted(place or "." for place in selection)))


def old_tests_on_new_code(candidate: Candidate, bases: Iterable[Outcome]) -> MixedTree:
    return _mix(candidate, bases, old_tests=True)


def new_tests_on_old_code(candidate: Candidate, after: Iterable[Outcome]) -> MixedTree:
    return _mix(candidate, after, old_tests=False)
