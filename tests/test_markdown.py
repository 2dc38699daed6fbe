"""Text that goes to a git host stays text."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fsm.markdown import WORD_JOINER, code, prose

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What a host acts on in plain text, after it has parsed the Markdown.
LIVE = re.compile(r"@\w|#\d|\bGH-\d|!\d|://|www\.\w\w|\w\.(com|org)\b|:\w+:|\$")
CLOSES = re.compile(r"(?i)#\d|\bGH-\d|/issues/\d")
PIECES = [
    *("<img src=x>", "<!--", "</details>", "[a](http://example.org)", "![a](b)", "[a]: b", "[^1]", "www.example.org"),
    *("@someone", "a@example.org", "Closes #1", "fixes GH-2", "Resolves https://example.org/a/b/issues/3", "!4"),
    *("# ", "> ", "- [x] ", "1. ", "1) ", "---", "===", "| a | b |\n|-|-|", "```", "`", "``", "~~", "**", "_", "$x$"),
    *("&amp;", "&#35;1", ":tada:", "/close", "\\", "\n", "\n\n", "\r", "    ", " ", "\x1b[2J", "\u202e", "word", "("),
    *(")", ".", "!", ":", "'", "#", "1", "+"),
]
HOSTILE = " ".join(PIECES) + "\n" + "\n".join(PIECES)
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)


def inlines(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


def assert_is_inert(markdown, allowed=()):
    assert {child.type for child in inlines(markdown)} <= {"text", "code_inline", *allowed}
    assert not [child.content for child in inlines(markdown) if child.type == "text" and LIVE.search(child.content)]
    assert not CLOSES.search(markdown) and markdown.replace("\n", "").replace(WORD_JOINER, "").isprintable()


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(texts, st.sampled_from([prose, code]))
@example(HOSTILE, prose)
def test_any_text_is_one_paragraph_in_which_nothing_is_live(text, written):
    markdown = written(text, 10_000)
    assert [token.type for token in PARSER.parse(markdown)] == ["paragraph_open", "inline", "paragraph_close"]
    assert_is_inert(markdown)
    if text.isprintable():
        shown = "".join(child.content for child in inlines(markdown))
        assert re.sub(f"[ `{WORD_JOINER}]", "", shown) == re.sub("[ `]", "", text)


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("It's 3.5 times faster (e.g. here), isn't it?", "It's 3.5 times faster (e.g. here), isn't it?"),
        ("See (`a + b`) in page_of.py, @you.", "See (`a + b`) in `page_of.py`, `@you`."),
        ('It gives to_id("A") (as f_of(1)).', 'It gives `to_id("A")` (as `f_of(1)`).'),
    ],
)
def test_ordinary_text_reads_as_it_was_written(text, markdown):
    assert prose(text) == markdown


def test_a_secret_is_masked_before_the_text_is_cut(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "kx7qv91mzp4w8rt2")
    assert "kx7q" not in prose("It is kx7qv91mzp4w8rt2", 12) + code("kx7qv91mzp4w8rt2", 6)
