"""One scripted mission, and what its turns are given to read. It runs on the released version too."""

import json
import sys
from pathlib import Path

import fsm
from fsm.testing import Project, ScriptedWorker
from fsm.workers import schemas

PYTEST = "python -m pytest -q"
FILES = {
    ".gitignore": "__pycache__\n",
    "README.md": "# textkit\n\nSmall helpers for text.\n",
    "textkit/__init__.py": "",
    "textkit/words.py": "def words(text):\n    return text.split()\n",
    "tests/test_words.py": "from textkit.words import words\n\n\ndef test_words():\n    assert words('a') == ['a']\n",
}
BRIEF = fsm.Brief(
    mission="Give textkit the three helpers that the blog needs: slugs, excerpts and reading times.",
    acceptance=(
        "`slugify` turns a title into lower-case words joined by hyphens.",
        "`excerpt` shortens a text at a word boundary, and never returns more than the limit.",
        "`reading_minutes` gives whole minutes at 200 words a minute, and at least 1.",
    ),
    constraints=("No new dependency.",),
)
SLUG = '''import re


def slugify(title):
    """Lower-case words joined by hyphens."""
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))
'''
SLUG_TEST = """from textkit.slug import slugify


def test_words_are_joined():
    assert slugify("Hello Big World") == "hello-big-world"


def test_punctuation_is_dropped():
    assert slugify("What's new?!") == "what-s-new"
"""
EXCERPT = '''def excerpt(text, limit):
    """The text, cut at a word boundary."""
    if len(text) <= limit:
        return text
    return text[:limit].rsplit(" ", 1)[0] + "..."
'''
EXCERPT_TEST = """from textkit.excerpt import excerpt


def test_a_short_text_stays():
    assert excerpt("one two", 20) == "one two"


def test_a_long_text_is_cut_between_words():
    assert excerpt("one two three four", 12) == "one two..."
"""
LIMIT_TEST = '\n\ndef test_the_dots_count():\n    assert len(excerpt("one two three four", 8)) <= 8\n'
MINUTES = '''import math

from textkit.words import words


def reading_minutes(text):
    """Whole minutes at 200 words a minute."""
    return max(1, math.ceil(len(words(text)) / 200))
'''
MINUTES_TEST = """from textkit.minutes import reading_minutes


def test_minutes_are_rounded_up():
    assert reading_minutes("word " * 401) == 3


def test_an_empty_text_takes_a_minute():
    assert reading_minutes("") == 1
"""


def task(id, title, *criteria):
    tests = f"tests/test_{id}.py"
    paths = {"surfaces": [f"textkit/{id}.py"], "test_paths": [tests], "commands": [f"{PYTEST} {tests}"]}
    return fsm.Task(id=id, title=title, criteria=criteria, **paths)


def files(id, code, tests):
    return {f"textkit/{id}.py": code, f"tests/test_{id}.py": tests}


PLAN = [
    task("slug", "Add slugify", "Words are lower-cased and joined by hyphens.", "Punctuation is dropped."),
    task("excerpt", "Add excerpt", "The result is never longer than the limit.", "A short text stays as it is."),
    task("minutes", "Add reading_minutes", "Minutes are rounded up.", "An empty text takes one minute."),
]
WORK = {
    "slug": files("slug", SLUG, SLUG_TEST),
    "excerpt": [
        files("excerpt", EXCERPT, EXCERPT_TEST),
        files("excerpt", EXCERPT.replace("[:limit]", "[: limit - 3]"), EXCERPT_TEST + LIMIT_TEST),
    ],
    "minutes": files("minutes", MINUTES, MINUTES_TEST),
}


def sent_to(turn, project):
    """The text of the files that a prompt names as reading."""
    named = [name for name in (".agent/receipts", ".agent/notes.md") if name in turn.prompt]
    found = [path for name in named for path in (project.root / name, *(project.root / name).glob("*"))]
    text = "".join(path.read_text() for path in found if path.is_file())
    return text + (project.git("log") if "git log" in turn.prompt else "")


def play(root, reject=("excerpt",)):
    """One row for each turn."""
    project, scripted, turns = Project.create(root, FILES), ScriptedWorker(PLAN, WORK, reject=reject), []
    project.write({".agent/policy.toml": f'version = 1\nchecks = ["{PYTEST}"]\n'})

    def worker(turn):
        texts = {"prompt": turn.prompt, "schema": json.dumps(schemas.plain(turn.schema))}
        turns.append({"role": turn.role, "slice": turn.slice, "files": sent_to(turn, project), **texts})
        return scripted(turn)

    status = fsm.run(fsm.Workflow.start(project, BRIEF, confirm=True), worker=worker)
    assert status.state == "done", status
    return turns


if __name__ == "__main__":
    print(json.dumps({"package": fsm.__file__, "turns": play(Path(sys.argv[1]))}))
