import pytest

from fsm.syntax.source import is_readable, parse

LONG = "".join(f"function double{n}(number) {{\n  return number * 2;\n}}\n" for n in range(7500))


def test_a_long_file_is_read():
    assert len(LONG) > 380_000
    assert is_readable("a.js", LONG)
    assert len(parse("javascript", LONG).children()) == 7500


@pytest.mark.parametrize("text", [LONG * 2, "1," * 100_000, "'/*`(" * 29_000], ids=["long", "dense", "garbled"])
def test_what_would_take_too_long_is_not_read(text):
    assert not is_readable("a.js", text)
    assert not parse("javascript", text).children()


def test_only_source_has_a_limit():
    assert is_readable("a.txt", LONG * 2)
