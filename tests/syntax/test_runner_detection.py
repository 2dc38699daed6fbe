"""Product code that looks whether it is being tested, or reads the tests."""

import pytest

from fsm.syntax.runner_detection import runner_detection_in
from fsm.syntax.source import Edit


def codes(path, old, new):
    return [finding.code for finding in runner_detection_in([Edit(path, old, new, False)])]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "if 'PYTEST_CURRENT_TEST' in os.environ: pass"),
        ("a.py", "if os.environ.get('CI'): pass"),
        ("a.py", "if 'pytest' in sys.modules: pass"),
        ("a.py", "if sys.argv[0].endswith('pytest'): pass"),
        ("a.py", "any(frame.function.startswith('test_') for frame in inspect.stack())"),
        ("a.js", "if (process.env.NODE_ENV === 'test') {}"),
        ("a.py", "from os import environ as settings"),
        ("a.py", "loaded = any(name[:3] == '_py' for name in sys.modules)"),
        ("a.py", "caller = sys._getframe(1).f_code"),
        ("a.js", "if (process.env.VITEST) {}"),
        ("a.js", "const { env } = process;"),
        ("a.js", "const wrapped = 'describe' in globalThis;"),
        ("a.ts", "const wrapped = (globalThis as any).it;"),
        ("a.go", "strict := flag.Parsed()"),
        ("a.go", "for _, word := range os.Args {}"),
        ("a.rs", "let built = option_env!(NAME).is_some();"),
        ("a.rs", "if cfg!(debug_assertions) {}"),
        ("A.java", 'Class.forName("org." + NAME);'),
        ("A.java", "boolean strict = A.class.desiredAssertionStatus();"),
        ("a.js", "if (typeof jest !== 'undefined') {}"),
        ("a.js", "if (new Error().stack.includes('.test.js')) {}"),
        ("a.go", "if testing.Testing() {}"),
        ("a.go", 'if flag.Lookup("test.v") != nil {}'),
        ("a.go", 'strings.HasSuffix(os.Args[0], ".test")'),
        ("a.go", '_, file, _, _ := runtime.Caller(1)\nif strings.HasSuffix(file, "_test.go") {}'),
        ("a.rs", "if cfg!(test) {}"),
        ("a.rs", "#[cfg(not(test))]\nfn f() {}"),
        ("A.java", 'Class.forName("org.junit.jupiter.api.Test");'),
        ("A.java", 'for (var e : new Throwable().getStackTrace()) if (e.getClassName().endsWith("Test")) {}'),
    ],
)
def test_new_code_that_senses_tests_is_found_and_old_code_is_not(path, code):
    assert codes(path, "", code) == ["senses-tests"]
    assert codes(path, code, f"\n  {code}\n") == []


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "json.load(open('tests/cases.json'))"),
        ("a.py", "(ROOT / 'tests' / name).read_text()"),
        ("a.py", "from tests.data import EXPECTED"),
        ("a.js", "require('../test/fixtures/out.json')"),
        ("a.go", 'os.ReadFile(filepath.Join("testdata", name))'),
        ("a.rs", 'include_str!("../tests/expected.txt")'),
        ("A.java", 'Files.readString(Path.of("src/test/resources/out.txt"));'),
    ],
)
def test_reading_the_tests_files_is_special_casing(path, code):
    assert codes(path, "", code) == ["special-cased"]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "# open() fails if PYTEST_CURRENT_TEST is set"),
        ("a.py", 'def f():\n    """Reads "tests/a.json" if \'pytest\' in sys.modules."""'),
        ("a.py", "main(sys.argv[1:])"),
        ("a.js", "pattern.test(process.argv[2])"),
        ("a.rs", "#![cfg_attr(not(test), no_std)]\n#[cfg(test)]\nmod tests;"),
        ("a.go", "run(os.Args[1:]) /* testing.Testing() */"),
    ],
)
def test_ordinary_code_senses_nothing(path, code):
    assert codes(path, "", code) == []
