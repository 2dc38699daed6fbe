"""A repository with rules of its own."""

from tests.support import write_policy

RULES = '''
import fsm


@fsm.guard("no-changelog", "Add a line to CHANGELOG.md.")
def changelog(step, event):
    """Every change adds a line to the changelog."""


@fsm.guard("friday", "Wait until Monday.", about="It is not Friday")
def weekday(step, event):
    pass


@fsm.guard("stale-notes", "Write them.")
def release_notes_are_written(step, event):
    pass


GUARDS = {"prove": [changelog], "slice.accept": [weekday], "run.close": [release_notes_are_written]}
'''
POLICY = """jobs = 6
extensions = ["tools/rules.py"]

[[stages]]
name = "lint"
after = "prove"
run = "test -d src"

[[stages]]
name = "security-review"
after = "review"
paths = ["src/auth/**", "src/b.txt"]
prompt = "Look for injection."
"""
HOSTILE = (
    "<img src=x onerror=\"document.title='ran'\"><b>b</b>",
    'a --> b; "x" as y } { %%{init: {}}%% :::c',
    "direction LR [[fork]] <<join>> ]]> &amp; #35;",
    "**b** _i_ `c` [l](u) ~~s~~ $$x^2$$ fa:fa-car",
    r"\N \G \E \n \ end note",
    "1. www.example.org __init__ a_b_ 日本語",
    "- style x:#f; classDef y:#f;",
)


def with_rules(project):
    project.commit({"tools/rules.py": RULES}, "Add rules")
    write_policy(project, POLICY)
    return project
