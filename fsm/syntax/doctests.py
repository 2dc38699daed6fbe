"""Examples in documentation comments, which Python and Rust run as tests."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from fsm.protocol.findings import Finding
from fsm.syntax.nodes import quote
from fsm.syntax.revisions import Patch, for_review

_DIRECTIVE = re.compile(r"# *doctest:.*")
_RUST_DOC = re.compile(r"\s*//[/!] ?(.*)")
_RUNS = re.compile(r"rust|edition\d+")


class _Example(NamedTuple):
    source: str
    strength: int  # 0 if it is not run, 1 if it accepts several results, 2 if only one
    line: int
    text: str


def _python_examples(text: str) -> Iterator[_Example]:
    lines = [line.strip() for line in text.splitlines()]
    for at, line in enumerate(lines):
        if not line.startswith(">>> "):
            continue
        output = next((after for after in lines[at + 1 : at + 30] if not after.startswith("... ")), "")
        if "assert" in line or (output and not output.startswith((">>>", '"""', "'''"))):
            is_loose = "..." in output or "IGNORE_EXCEPTION" in line or (output == "True" and "==" not in line)
            strength = 0 if "+SKIP" in line else 1 if is_loose else 2
            yield _Example(_DIRECTIVE.sub("", line).strip(), strength, at + 1, f"{line} {output}")


def _rust_examples(text: str) -> Iterator[_Example]:
    runs = None  # outside a code block
    for at, line in enumerate(text.splitlines()):
        if not (doc := _RUST_DOC.match(line)):
            continue
        code = doc[1].strip()
        if code.startswith("```"):
            runs = all(map(_RUNS.fullmatch, re.findall(r"\w+", code))) if runs is None else None
        elif runs is not None and re.match(r"(# )?assert", code):
            strength = 0 if not runs or "!(true" in code else 2 if "_eq!" in code or "==" in code else 1
            yield _Example(code, strength, at + 1, code)


def weakened_examples(patch: Patch) -> Iterator[Finding]:
    readers = {"python": _python_examples, "rust": _rust_examples}
    files = [
        (item.path, list(read(item.old.text)), list(read(item.new.text)))
        for item in patch.revisions
        if (read := readers.get(item.language))
    ]
    lost = Counter(item[:2] for _, old, _ in files for item in old)
    lost -= Counter(item[:2] for _, _, new in files for item in new)
    for path, old, new in files:
        now = {item.source: item for item in new}
        gone = [item for item in old if item.strength and item[:2] in lost]
        had = {item[:2] for item in old}
        came = [item for item in new if item[:2] not in had]
        weaker = next((item for item in gone if item.source in now and now[item.source].strength < item.strength), None)
        if weaker:
            after = now[weaker.source]
            how = f"is looser: now {quote(after.text)}" if after.strength else "is no longer run"
            yield for_review("assertion-loosened", path, after.line, f"The example {quote(weaker.text)} {how}.")
        elif sum(item.strength for item in came) < sum(item.strength for item in gone):
            if patch.old_product_names - patch.new_product_names:
                continue  # examples go with the code that they show
            instead = f"is now {quote(came[0].text)}" if came else "is gone"
            cause = f"The example {quote(gone[0].text)} {instead}."
            yield for_review("assertion-loosened", path, came[0].line if came else 0, cause)
