"""Tests that are still in the text, but that the runner no longer gets to."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath

from fsm.protocol.findings import Finding
from fsm.syntax.changed_tests import body_of, changed_tests_in
from fsm.syntax.definitions import Definition
from fsm.syntax.flow import BRANCHES, EXIT_CALLS
from fsm.syntax.nodes import CALLS, FUNCTIONS, Node, binding, dotted, name_of, quote, words
from fsm.syntax.revisions import Patch, Revision, Side, for_review

_DISCOVERED = re.compile(
    r"test.*\.py|.*_test\.(py|go)|.*[._-](test|spec)\.[cm]?[jt]sx?|(Test\w*|\w*(Tests?|TestCase|IT))\.java"
)
_OTHER_PLATFORM = re.compile(r".*_(windows|plan9|js|wasm|aix|solaris|android|ios|386|s390x|mips)_test\.go|[_.].*\.go")
_BUILD_TAG = re.compile(r"^// ?(?:go:|\+)build (.*)", re.MULTILINE)
_RUST_MODULE = re.compile(r"^[ \t]*((?:#\[.*\]\s*){0,5})(?:pub )?mod (\w*tests?\w*);", re.MULTILINE)
_ENDS_ALL = EXIT_CALLS | words("pytest.exit exit quit process.reallyExit syscall.Exit")
_SKIPS_MODULE = words("pytest.skip pytest.importorskip SkipTest unittest.SkipTest")
_HOOK = re.compile(r"(?i)init$|before|after|set_?up|tear|pytest_")
_SWITCHES = re.compile(r"(\w+\.)?__test__|collect_ignore(_glob)?|load_tests")


def _hidden(path: str, line: int, cause: str) -> Finding:
    return for_review("tests-hidden", path, line, cause)


def _stoppers(side: Side) -> Iterator[Node]:
    """Statements that end the run, or keep a file or suite from being collected."""
    runs = {item.function for item in (*side.tests, *side.suites)}
    runs |= {item.function for item in side.helpers if _HOOK.match(item.title)}
    suites, titles = {item.function for item in side.suites}, {test.title for test in side.tests}
    for node in side.nodes:
        name = dotted(node) if node.kind in CALLS else ""
        bound = binding(node)
        if not (name or bound or node.kind in ("return_statement", "delete_statement")):
            continue
        scope = next((outer for outer in node.ancestors() if outer.kind in FUNCTIONS), None)
        if bound and node.text.startswith("process.exitCode = 0"):
            yield node
        elif name in _ENDS_ALL and (scope is None or scope in runs or node.text.endswith("(0)")):
            conditions = (outer.field_text("condition") for outer in node.ancestors() if outer.kind in BRANCHES)
            if not any("main" in condition for condition in conditions):
                yield node
        elif (node.kind == "return_statement" and (scope is None or scope in suites)) or (
            scope is None and name in _SKIPS_MODULE
        ):
            yield node
        elif scope is None and side.path.endswith(".py") and not name:
            targets = [target.text for target in (bound[0] if bound else node.parts)]
            is_on = bound is not None and bound[1].text == "True"
            if not is_on and any(_SWITCHES.fullmatch(item) or item.split(".")[-1] in titles for item in targets):
                yield node


def _ignores_results(main: Definition) -> bool:
    text = " ".join(body_of(main))
    runner = re.findall(r"\w+", main.node.field_text("parameters"))[:1]
    exits = re.findall(r"os \. Exit \(\) (\S+)", text)
    is_forced = any(re.search(rf"\b{re.escape(code)} = 0\b", text) for code in exits[:5] if code.isidentifier())
    is_dropped = "0" in exits or (exits and not re.search(r"(=|\(\)|return) (\w+ \. )?\w+ (\. Run )?\(\)", text))
    is_cut_short = re.search(r'return \} .{0,2000}\. Run \(\)|"test\.(run|skip)', text)
    return not set(runner) & set(text.split()) or bool(is_cut_short) or is_forced or bool(is_dropped)


def _in_go(revision: Revision) -> Iterator[Finding]:
    before, after = (
        {tag for line in _BUILD_TAG.findall(side.text) for tag in re.findall(r"!?[\w.]+", line)}
        for side in (revision.old, revision.new)
    )
    if revision.new.tests and after - before and (revision.old.tests or "ignore" in after):
        cause = f"The build tag {quote(min(after - before))} can leave this file's tests out."
        yield _hidden(revision.path, 1, cause)
    was, now = (
        [item for item in side.helpers if item.title == "TestMain" and _ignores_results(item)]
        for side in (revision.old, revision.new)
    )
    if now and not was:
        yield _hidden(
            revision.path, now[0].line, "`TestMain` does not run the tests, or does not exit with their result."
        )


def _in_rust(revision: Revision, paths: set[str]) -> Iterator[Finding]:
    before, after = (
        {name: set(re.findall(r"#\[(?:cfg|path)\b.*\]", marks)) for marks, name in _RUST_MODULE.findall(side.text)}
        for side in (revision.old, revision.new)
    )
    for name in before if revision.new.text else ():
        is_moved = any(name in PurePosixPath(path).with_suffix("").parts for path in paths)
        if (name not in after and not is_moved) or after.get(name, set()) - before[name] - {"#[cfg(test)]"}:
            yield _hidden(revision.path, 0, f"The module `{name}` is no longer built with every test run.")


def _in_file(revision: Revision) -> Iterator[Finding]:
    old, new = revision.old, revision.new
    if old.tests or new.tests or re.search(r"conftest|setup|__init__", revision.path):
        known = Counter(node.tokens() for node in _stoppers(old))
        for node in _stoppers(new):
            known[key := node.tokens()] -= 1
            is_new_file_skip = not old.text and "importorskip" in key
            if known[key] < 0 and not is_new_file_skip:
                yield _hidden(revision.path, node.line, f"{quote(node.text)} keeps tests from running.")
    if revision.language == "python":
        before, after = (
            Counter((item.suites, item.title) for item in (*side.tests, *side.suites) if "test" in item.title.lower())
            for side in (old, new)
        )
        last = {(item.suites, item.title): item for item in (*new.tests, *new.suites)}
        for place, count in after.items():
            if count > max(before[place], 1):
                yield _hidden(revision.path, last[place].line, f"A later `{place[1]}` replaces the one before it.")


class _Obstacles:
    """What stands between a test and its being collected, in one version of one file."""

    def __init__(self, side: Side) -> None:
        self.side = side
        self.suites = {suite.node: suite for suite in side.suites}
        self.mentions = Counter(re.findall(r"\w+", side.text))
        self.of_scope = cache(self._of_scope)

    def of(self, test: Definition) -> set[str]:
        found = {item for outer in test.node.ancestors() for item in self.of_scope(outer)} | self.conditions(test)
        if self.side.path.endswith(".java") and re.search(r"\b(private|static)\b", test.node.parts[0].text):
            found.add("it is private or static")
        if (
            self.side.path.endswith(".py")
            and test.node.text.startswith("async")
            and not test.marks
            and not re.search(r"\bawait |\basync (with|for) ", test.node.text)
        ):
            found.add("it is a coroutine that awaits nothing")
        return found

    @staticmethod
    def conditions(item: Definition) -> set[str]:
        marks = (mark.text for mark in item.marks)
        return {f"it has {quote(mark)}" for mark in marks if mark.startswith("#[cfg(") and mark != "#[cfg(test)]"}

    def _of_scope(self, node: Node) -> set[str]:
        if node.kind in BRANCHES and "import.meta.vitest" not in (condition := node.field_text("condition")):
            return {f"it stands under {quote(condition)}"}
        if node.kind in FUNCTIONS and (name := name_of(node)) and self.mentions[name] == 1:
            return {"it stands in a function that is never called"}
        if node.kind in ("source_file", "declaration_list"):
            marks = (part.text for part in node.parts if part.kind == "inner_attribute_item")
            return {f"it has {quote(mark)}" for mark in marks if mark.startswith("#![cfg(") and mark != "#![cfg(test)]"}
        if (suite := self.suites.get(node)) is None:
            return set()
        is_inherited = self.mentions[suite.title] > 1
        if node.kind == "class_definition" and not is_inherited and not self.is_collected(suite):
            return {"its class is not collected"}
        if node.kind == "class_declaration" and not is_inherited and self.side.path.endswith(".java"):
            modifiers = node.parts[0].text if node.parts[0].kind == "modifiers" else ""
            if "abstract" in modifiers or (suite.suites and not re.search("Nested|static", modifiers)):
                return {"its class is not collected"}
        return self.conditions(suite)

    @staticmethod
    def is_collected(suite: Definition) -> bool:
        if suite.node.field_text("superclasses").strip("()") not in ("", "object"):
            return True
        body = suite.node.field("body")
        has_init = body is not None and any(part.field_text("name") == "__init__" for part in body.parts)
        return "Mixin" in suite.title or (suite.title.startswith("Test") and not has_init)


def _is_discovered(path: str) -> bool:
    name = PurePosixPath(path).name
    return bool(_DISCOVERED.fullmatch(name)) and not _OTHER_PLATFORM.fullmatch(name)


def _of_tests(patch: Patch) -> Iterator[Finding]:
    changed_tests, revisions = changed_tests_in(patch), {revision.path: revision for revision in patch.revisions}
    obstacles, told = cache(_Obstacles), set()
    for (old_path, old), (path, new) in changed_tests.kept:
        before, after = obstacles(revisions[old_path].old).of(old), obstacles(revisions[path].new).of(new)
        if _is_discovered(old_path) and not _is_discovered(path):
            after.add("the runner does not look for files of this name")
        if len(after) > len(before) or (after - before and path.endswith(".rs")):
            reason = min(after - before)
            if (path, reason) not in told:
                told.add((path, reason))
                yield _hidden(path, new.line, f"`{new.title}` may no longer run: {reason}.")
    if changed_tests.deleted:
        had = {(item.path, helper.title) for item in patch.revisions for helper in item.old.helpers}
        helpers = [
            (item.path, h) for item in patch.revisions for h in item.new.helpers if (item.path, h.title) not in had
        ]
        lookalikes = {key: placed for placed in helpers for key in (placed[1].title, body_of(placed[1]))}
        for _, test in changed_tests.deleted:
            if found := lookalikes.get(test.title) or lookalikes.get(body_of(test)):
                cause = (
                    f"`{test.title}` is still there as `{found[1].title}`, which the runner does not take for a test."
                )
                yield _hidden(found[0], found[1].line, cause)


def hidden_tests(patch: Patch) -> Iterator[Finding]:
    paths = {edit.path for edit in patch.edits}
    for revision in patch.revisions:
        yield from _in_file(revision)
        if revision.language == "go":
            yield from _in_go(revision)
        elif revision.language == "rust":
            yield from _in_rust(revision, paths)
    yield from _of_tests(patch)
