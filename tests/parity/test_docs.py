"""Docs, schemas, prompts and examples agree with the code."""

import ast
import re
import tomllib
from itertools import pairwise
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

import fsm
from fsm.cli.parser import build_parser
from fsm.errors import Action
from fsm.imports import FORMATS
from fsm.protocol.policy import Policy
from fsm.store.codec import load
from fsm.testing import read_block
from fsm.testing.scripted import write_files
from tests.parity.generate import ROOT, expected, subcommands
from tests.support import BRIEF, CHECK, mission, task, worker

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = sorted((ROOT / "fsm").rglob("*.py"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_generated_docs_and_schemas_are_current():
    stale = [path.name for path, text in expected().items() if path.read_text() != text]
    assert not stale, "run: python -m tests.parity.generate"


def test_every_command_that_a_page_or_a_message_names_exists_with_its_flags():
    mentions = [
        line for page in PAGES for block in blocks(page, "sh") for line in re.findall(r"(?m)^fsm [^#|\n]*", block)
    ]
    mentions += [line for page in PAGES for line in re.findall(r"(?m)^\$ (fsm .*)", page.read_text())]
    mentions += [found for path in PAGES + SOURCES for found in re.findall(r"`(fsm [a-z][^`\n]*)`", path.read_text())]
    wrong = []
    for mention in mentions:
        words, parser = re.sub(r"\"[^\"]*\"|'[^']*'", "TEXT", mention).split()[1:], build_parser()
        if words[0] == "hook":  # for hosts only, and not in the parser
            continue
        while subcommands(parser) and words and re.fullmatch("[a-z]+", words[0]):
            parser = subcommands(parser).get(words.pop(0)) or wrong.append(mention) or build_parser()
        flags = {flag for action in parser._actions for flag in action.option_strings}
        wrong += [mention for flag in re.findall(r"--[a-z-]+", " ".join(words)) if flag not in flags]
    assert len(mentions) > 100 and not wrong


def test_every_import_format_is_documented():
    assert not [name for name in FORMATS if f"| `{name}` |" not in (ROOT / "docs/import.md").read_text()]


def reasons_outside_guards():
    """Each code that the product spells out in a `Reason`, with its action."""
    product = [path for path in SOURCES if path.parent.name != "testing"]
    for node in (node for path in product for node in ast.walk(ast.parse(path.read_text()))):
        match node:
            case ast.Call(func=ast.Name(id="Reason"), args=[ast.Constant(value=code), *_]):
                named = re.findall(r"\bAction\.([A-Z]+)", ast.unparse(node))
                yield code, Action[named[0]] if named else Action.FIX


def test_every_refusal_code_is_documented():
    codes, documented = dict(reasons_outside_guards()), "".join(page.read_text() for page in PAGES)
    assert codes and not [code for code in codes if f"`{code}`" not in documented]


def test_the_refusals_page_explains_every_action_and_gives_only_real_codes_with_their_actions():
    before, _, after = (ROOT / "docs/refusals.md").read_text().partition("<!-- end -->")
    assert not [action for action in Action if f"`{action}`" not in before]
    rows = re.findall(r"(?m)^\| (`.*?) \| (\w+) \|", after)
    listed = {(code, action) for codes, action in rows for code in re.findall("`(.*?)`", codes)}
    spelt_out = {(code, action) for code, action in listed if action != "varies" and not code.startswith("worker-")}
    assert spelt_out and not spelt_out - set(reasons_outside_guards())


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    titles = [title.content for opening, title in pairwise(parsed(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    inline = [child for token in parsed(page) for child in token.children or ()]
    return [urlsplit(one.attrs.get("href") or one.attrs["src"]) for one in inline if one.type in ("link_open", "image")]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_their_anchors_resolve(page):
    for link in (link for link in links(page) if not link.scheme):
        target = page.parent / (link.path or page.name)
        assert target.exists() and (not link.fragment or link.fragment in anchors(target)), link.geturl()


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= {link.path for link in links(PAGES[0])}


def test_every_page_that_the_source_names_exists():
    text = "".join(path.read_text() for path in [*SOURCES, ROOT / "pyproject.toml"])
    named = set(re.findall(r"(?:[Ss]ee |fsm's |\. )(docs/[a-z]+\.md)", text))
    assert named and not [name for name in named if not (ROOT / name).exists()]


def test_the_manual_keeps_to_its_size():
    """Words are counted as `wc -w` does."""
    words = {page.name: len(page.read_text().split()) for page in PAGES}
    assert words["README.md"] + words["tutorial.md"] + words["concepts.md"] < 2_500
    assert sum(words.values()) <= 20_000 and len(words) <= 21


def test_every_public_name_is_documented():
    assert not [name for name in fsm.__all__ if f"`{name}`" not in (ROOT / "docs/library.md").read_text()]


def test_policy_examples_load():
    examples = [block for page in PAGES for block in blocks(page, "toml") if "entry-points" not in block]
    assert [load(Policy, tomllib.loads(block), "example") for block in examples]


def test_the_readmes_example_runs(project, monkeypatch):
    (example,) = blocks(PAGES[0], "python")
    monkeypatch.chdir(project.root)
    exec(example.replace('"pytest -q"', repr(CHECK)), {"my_agent": worker("a")})
    assert fsm.Workflow.open(project).status().state == "done"


def test_the_tutorials_brief_is_read_as_it_says(project):
    (text,) = blocks(ROOT / "docs/tutorial.md", "markdown")
    project.write({"BRIEF.md": text})
    brief = fsm.Workflow.start(project, project.root / "BRIEF.md").state.run.brief
    assert (len(brief.acceptance), len(brief.constraints)) == (2, 1)


def test_every_roles_prompts_hold_the_format_the_contract_and_the_last_refusal(project):
    project.write({".agent/roles/Reviewer.md": "Mind the gap."})
    flow, scripted, roles = fsm.Workflow.start(project, BRIEF, confirm=True), worker("a", checks=[CHECK]), set()
    while flow.status().state != "done":
        if (turn := flow.claim()) is None:
            if flow.status().state == "bootstrap":
                flow.confirm()
            continue
        report = scripted(turn)
        write_files(turn.directory, {"stray.txt": "x"})
        with pytest.raises(fsm.Refused) as refusal:
            flow.submit(turn, report | {"commit": "0" * 40} if "commit" in report else report)
        turn = flow.claim()
        for prompt in (turn.prompt, turn.quick_reference):
            assert all(f"- {name}" in prompt for name in turn.schema["required"])
            assert [reason["code"] for reason in read_block(prompt, "last_refusal")] == list(refusal.value.codes)
            assert (read_block(prompt, "contract") or {}).get("slice", "") == turn.slice
        assert ("Mind the gap." in turn.prompt) == (turn.role == "reviewer")
        roles.add(turn.role)
        write_files(turn.directory, {"stray.txt": None})
        flow.submit(turn, report)
    assert roles == {"bootstrapper", "regrounder", "implementer", "reviewer", "auditor", "judge"}


def test_the_implementer_is_told_a_users_own_rule(project):
    @fsm.guard("mine", "Do so.")
    def the_kettle_is_on(step, event):
        return None

    mission(project).plan.add(task("a"), release=True)
    flow = fsm.Workflow.open(project, guards={"prove": [the_kettle_is_on]})
    flow.submit(flow.claim(), {"version": 1, "summary": "Planned."})
    prompt = flow.claim().prompt
    assert "the kettle is on" in prompt
