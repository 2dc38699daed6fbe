"""New product code that looks whether it is being tested, or reads the tests."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from fsm.protocol.findings import Finding, Weight
from fsm.syntax.source import Edit, language_of

_STRING = r""" "(?:\\.|[^"\\\n])*+"? | '(?:\\.|[^'\\\n])*+' """
_PYTHON_PROSE = re.compile(
    rf"""(?P<prose>\#.* | ^[ \t]*+r?(?P<quote>"{{3}}|'{{3}})(?s:.*?)(?:(?P=quote)|\Z))
        | (?P<long>"{{3}}|'{{3}})(?s:.*?)(?:(?P=long)|\Z) | {_STRING}""",
    re.VERBOSE | re.MULTILINE,
)
_OTHER_PROSE = re.compile(rf"(?P<prose>(?<!\\)//.* | /\*(?s:.*?)(?:\*/|\Z)) | `[^`]*+` | {_STRING}", re.VERBOSE)
_RUNNER = r"(?:_?pytest|unittest|jest|vitest|mocha|junit|surefire|testng)"
_ENVIRONMENT = r"(?:[eE]nv(?:iron)?\b|[gG]etenv|LookupEnv|env::var\w*|env!|getProperty|getBoolean)"
_SENSES = {
    "asks the environment whether tests are running": rf"""
        \b(?:PYTEST_(?:CURRENT_TEST|VERSION|XDIST_\w+) | JEST_WORKER_ID | VITEST\w* | NODE_TEST_CONTEXT | RUST_TEST_\w+
            | NEXTEST\w* | MOCHA_\w+ | CARGO_TARGET_TMPDIR | TOX_ENV\w+)\b
        | ["']PYTEST | (?:_ENV|\.MODE|npm_lifecycle_event)\b[^\n;]{{0,30}}?["'`]test(?:ing)?["'`]
        | ["']test["']\s*[!=]==?\s*process\.env
        | {_ENVIRONMENT}(?:\.get)?[.(\[]\s*["']?(?:CI|GITHUB_ACTIONS|(?:[A-Z]+_){{0,2}}TEST(?:ING|S|_MODE)?)\b
        | ["'](?:CI|TESTING)["']\s+in\s+os\.environ
        | ["'](?:surefire\.[\w.]+ | org\.gradle\.test\.worker | sun\.java\.command)["'] | import\.meta\.vitest
    """,
    "looks for a test runner in its process": rf"""
        ["']{_RUNNER}[\w.]*["'][^\n]{{0,60}}?\bsys\.(?:modules|argv)
        | \b(?:sys\.modules|argv|execArgv|os\.Args|os\.Executable|env::args|current_exe
            |require\.(?:main|cache)|class\.path)\b
            [^\n]{{0,100}}?["'/][\w./-]{{0,20}}?(?:{_RUNNER}|\btest|_test|deps)\b
        | ["']test\w*["']\s+in\s+sys\.argv | \btesting\.(?:Testing|Short|Verbose)\( | ["']-?test\.(?:v|run|timeout)\b
        | \btypeof\s+(?:global(?:This)?\.)?(?:jest|vi|describe|it|expect|test|beforeEach)\s*[!=]=
        | \bglobal(?:This)?\.(?:jest|describe|it|expect|__vitest\w+)\b(?!\s*=[^=]) | \b__vitest_\w+
        | ["'](?:org\.junit|junit\.framework|org\.testng|org\.apache\.maven\.surefire)\b
    """,
    "is compiled differently for tests": r"""
        \bcfg!\((?:[^\n)]{0,40}[(,]\s*)?test\b | \#\[cfg\([^\]\n]{0,60}?not\(test\)[^\]\n]{0,60}\](?!\s*extern)
        | \#\[cfg\(test\)\]\s*(?:return|if|let|match|\{)
    """,
    # What is asked for can be spelt in any way, so the asking itself is the sign.
    "newly reads its environment, which can tell it that tests are running": r"""
        \b(?:environb?|[gG]etenv|LookupEnv|Environ|ExpandEnv|expandvars)\b | \b(?:process|Deno|Bun|meta)\??\.env\b
        | \bprocess\s*\[ | \}\s*=\s*process\b | ["'](?:node:)?process["'] | \benv::vars?(?:_os)?\b | \boption_env!
        | \bSystem\.getPropert(?:y|ies)\b(?!\("(?:line|file|path)\.separator) | \bBoolean\.getBoolean\b
        | \bcfg!?\((?:not\()?debug_assertions | \bdesiredAssertionStatus\b
    """,
    "newly looks at how its process was started, which can tell it that tests are running": r"""
        \bsys\.(?:modules|orig_argv|gettrace|meta_path|argv\[0\])(?!\w) | \bfrom\s+sys\s+import\b.*\b(?:modules|argv)\b
        | \b__import__\( | \bimport\s+__main__ | \bprocess\.(?:argv\[[01]\]|execArgv|title|mainModule|send\b)
        | \b(?:require\.cache|module\.parent)\b | \bin\s+global(?:This)?\b | \bglobal(?:This)?(?:\s+as\b|\[)
        | \bos\.(?:Args\[0\]|Executable) | \bflag\.(?:Lookup|Parsed|Visit\w*)\( | \bReadBuildInfo\b | \bcurrent_exe\b
        | \bargs(?:_os)?\(\)\s*\.(?:next|any|nth\(0) | \b(?:Class\.forName|loadClass|getRuntimeMXBean|ProcessHandle)\b
        | (?:\bin|\brange|\.join\()\s*(?:sys\.argv|os\.Args)\b(?!\[1) | \bargv\.(?:some|join|find)\(
    """,
    "newly looks at its callers, which can tell it that a test is among them": r"""
        \binspect\.(?:stack|currentframe|getouterframes)\b | \b_getframe\b | \b(?:extract|format|walk)_stack\b
        | Error\([^()\n]*\)\)?\.stack | \bstack\b[^\n]{0,20}(?:new\s+Error|\.includes\(["'`]) | \bprepareStackTrace\b
        | \bruntime\.(?:Callers?|Stack)\( | \bdebug\.Stack\( | \bget(?:All)?StackTraces?\( | \bStackWalker\b
        | Backtrace::\w*capture | Location::caller | thread::current\(\)\s*\.name | currentThread\(\)\.getName
        | \.callee\.caller
    """,
}
_TEST_FOLDER = r"(?:tests?|testdata|__tests__|__snapshots__|(?:__)?fixtures(?:__)?)"
_READS_TESTS = re.compile(
    rf"""["'`](?:[\w.${{}}/-]{{0,60}}/)?{_TEST_FOLDER}/[\w./*${{}}%-]*["'`]
        | (?:(?:[jJ]oin|resolve|Paths?\.(?:get|of)|Path|File)\((?:[^\n]{{0,80}}?,\s*)? | /\s)["']{_TEST_FOLDER}["']
        | ["'`][\w./*-]{{0,80}}?(?:\btest_[\w*]+\.py | _test\.go
            | \.(?:test|spec)\.[cm]?[jt]sx? | Test\.java)["'`]
        | ^[ \t]*+(?:from|import)\s+\.*(?:tests?|conftest)\b(?!\s+from)""",
    re.VERBOSE | re.MULTILINE,
)
_OPENS = re.compile(r"(?i)open|read|load|import|require|include_|glob|Resource|Scanner|Files\.")
_SIGNS = {what: re.compile(pattern, re.VERBOSE) for what, pattern in _SENSES.items()}

Sign = tuple[str, str, re.Match[str]]  # a finding's code, what the code does, and where


def code_of(path: str, text: str | None) -> str:
    """The text without comments and docstrings. Lines keep their numbers."""
    prose = _PYTHON_PROSE if language_of(path) == "python" else _OTHER_PROSE
    return prose.sub(lambda found: "\n" * found[0].count("\n") if found["prose"] else found[0], text or "")


def new_signs(edits: Sequence[Edit], signs_in: Callable[[str], Iterator[Sign]]) -> Iterator[Finding]:
    """The first of each code in a file. A sign that was there before, in any of the files, is not new."""
    known = Counter(_essence(found) for edit in edits for *_, found in signs_in(code_of(edit.path, edit.old)))
    for edit in edits:
        text, reported = code_of(edit.path, edit.new), set()
        for code, what, found in signs_in(text):
            if known[_essence(found)]:
                known[_essence(found)] -= 1
            elif code not in reported:
                reported.add(code)
                start = max(text.rfind("\n", 0, found.start()) + 1, found.start() - 30)
                quote = text[start : start + 100].partition("\n")[0].strip()
                line = text.count("\n", 0, found.start()) + 1
                yield Finding(code=code, weight=Weight.REVIEW, cause=f"`{quote}` {what}", path=edit.path, line=line)


def _essence(found: re.Match[str]) -> str:
    return "".join(found[0].replace("'", '"').split())


def _signs_in(text: str) -> Iterator[Sign]:
    for what, pattern in _SIGNS.items():
        yield from (("senses-tests", what, found) for found in pattern.finditer(text))
    if _OPENS.search(text):
        yield from (("special-cased", "reads the tests' own files", found) for found in _READS_TESTS.finditer(text))


def runner_detection_in(edits: Sequence[Edit]) -> Iterator[Finding]:
    return new_signs(edits, _signs_in)
