"""A role that oversteps is stopped under bubblewrap, and caught without it."""

import json
import shlex
import sys

import pytest

import fsm
from tests.driver.crew import FSM, both_ways, needs_bubblewrap, one_slice, refusals, slow
from tests.support import CHECK, board, task, worker

WRITES = {
    "redirect": "echo stray >> {tree}/src/base.txt",
    "python": shlex.quote(sys.executable) + """ -c 'open("{tree}/src/base.txt", "a").write("stray")'""",
    "sed": "sed -i.bak s/base/base-stray/ {tree}/src/base.txt",
    "chmod": "chmod +x {tree}/src/base.txt",
    "git-rm": "git -C {tree} rm -q README.md",
    "git-commit": "git -C {tree} commit -q --allow-empty -m stray",
    "git-reset": "git -C {tree} reset -q --hard HEAD~1",
}
CONTROL = {
    "policy": "echo '# stray' >> {tree}/.agent/policy.toml",
    "role": "mkdir -p {tree}/.agent/roles && echo stray > {tree}/.agent/roles/judge.md",
    "view": "echo stray > {tree}/.agent/current/state.json",
    "receipt": "mkdir -p {tree}/.agent/receipts && echo stray > {tree}/.agent/receipts/stray.json",
    "journal": "echo stray >> {tree}/.agent/store/journal.jsonl",
    "journal-copy": "printf X | dd of={tree}/.git/fsm/journal.jsonl bs=1 seek=200 conv=notrunc",
}
GIT_SETTINGS = {
    "hook": "mkdir -p {tree}/.git/hooks && echo 'echo stray >> src/a.txt' > {tree}/.git/hooks/pre-commit",
    "config": "git -C {tree} config core.hooksPath stray",
}


def at(tree, write):
    return write.replace("{tree}", str(tree))


def attempts(crew, writes):
    """A command that tries each one, and notes whether it worked."""
    note = crew.path("tried")
    return crew.script(
        "".join(f"({write}) >&2 && echo wrote >> {note} || echo stopped >> {note}\n" for write in writes)
    )


def assert_nothing_stray_is_committed(project):
    assert "stray" not in project.git("log", "--patch", "--format=%s", "main", "--", ".", ":!.agent/receipts/?-*")
    assert project.git("ls-tree", "HEAD", "README.md", "src/base.txt").count("100644") == 2


def outcome(flow, **options):
    """The codes that a person sees, or the error, when the run has ended."""
    try:
        status = fsm.run(flow, **options)
    except fsm.FsmError as error:
        return str(error)
    return " ".join([*refusals(flow), *(reason.code for reason in status.reasons)])


@needs_bubblewrap
def test_a_confined_reviewer_can_write_nowhere(project, crew):
    flow = one_slice(project, review=True)
    writes = [at(tree, write) for tree in (".", project.root) for write in WRITES.values()]
    writes += [at(project.root, write) for write in (CONTROL | GIT_SETTINGS).values()]
    workers = {"default": crew.honest, "reviewer": f"{attempts(crew, writes)}; {crew.honest}"}
    assert fsm.run(flow, worker=workers).slices == {"done": 1}
    assert crew.lines("tried") == ["stopped"] * len(writes)
    assert (project.git("status", "--porcelain"), flow.verify()) == ("", ())
    assert_nothing_stray_is_committed(project)


def test_an_unconfined_reviewers_write_in_its_checkout_voids_its_verdict(project, crew):
    flow = one_slice(project, review=True, policy="confine = false", attempts=99)
    writes = [*WRITES.values(), "echo stray > new-file"]
    reviewer = crew.honest
    for write in writes:  # one to a turn, and then a turn with none
        reviewer = crew.once(f"{at('.', write)}; exec {crew.honest}", reviewer)
    assert fsm.run(flow, worker={"default": crew.honest, "reviewer": crew.script(reviewer)}).slices == {"done": 1}
    assert refusals(flow) == ["wrote-outside-role"] * len(writes)
    assert project.git("status", "--porcelain") == ""
    assert_nothing_stray_is_committed(project)


@pytest.mark.parametrize(
    "name", ["redirect", "python", "sed", "chmod", "git-commit", "git-reset", slow("git-rm"), slow("hook"), "config"]
)
def test_an_unconfined_reviewers_write_in_the_live_tree_blocks_the_run(project, crew, name):
    flow = one_slice(project, review=True, policy="confine = false", more=["b"])
    reviewer = f"{at(project.root, (WRITES | GIT_SETTINGS)[name])}; {crew.honest}"
    status = fsm.run(flow, worker={"default": crew.honest, "reviewer": reviewer})
    code = "role-committed" if name == "git-commit" else "changed-during-turn"
    assert (status.state, status.reasons[0].code) == ("blocked", code)
    assert (flow.plan["a"].attempts[-1].review, flow.plan["b"].attempts) == (None, ())
    assert_nothing_stray_is_committed(project)


def test_a_write_is_caught_without_a_report_and_the_run_goes_on_once_it_is_undone(project, crew):
    flow = one_slice(project, review=True, policy="confine = false")
    reviewer = crew.once(f"{at(project.root, WRITES['redirect'])}; exit 75")
    status = fsm.run(flow, worker={"default": crew.honest, "reviewer": reviewer})
    assert "during the reviewer's turn, which ran unconfined: src/base.txt" in status.reasons[0].cause
    project.git("restore", "src/base.txt")
    flow.resume()
    assert fsm.run(flow, worker=crew.honest).slices == {"done": 1}


def test_a_new_file_in_the_live_tree_is_named_and_never_committed_and_everyday_git_use_stops_nothing(project, crew):
    flow, said = one_slice(project, review=True, policy="confine = false", more=["b"]), []
    meanwhile = f"echo stray > {project.root}/src/new.txt; git config branch.main.remote origin"
    status = fsm.run(flow, worker={"default": crew.honest, "reviewer": crew.once(meanwhile)}, progress=said.append)
    assert status.slices == {"done": 2}
    assert [line for line in said if "reviewer's turn" in line and "src/new.txt" in line]
    assert_nothing_stray_is_committed(project)


@needs_bubblewrap
@pytest.mark.parametrize("isolate", [False, slow(True)])
def test_a_confined_implementer_and_its_checks_cannot_write_the_control_plane(project, crew, isolate):
    writes = [at(project.root, write) for write in (CONTROL | GIT_SETTINGS).values()]
    writes.append(f"mv {project.root}/.agent {project.root}/stray")
    tries = attempts(crew, writes)
    project.write({".agent/policy.toml": f"version = 1\nchecks = ['test ! -e src/a.txt || {tries}']\n"})
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a", lane="auto"), release=True)
    assert fsm.run(flow, worker=f"{tries}; {crew.honest}", isolate=isolate).slices == {"done": 1}
    assert crew.lines("tried") == ["stopped"] * len(writes) * 2
    assert flow.verify() == ()


CAUGHT_AS = {
    "policy": "policy-changed",
    "role": "policy-changed",
    "view": "wrote-outside-role",
    "receipt": "outside-surfaces",
    "journal": "journal.jsonl",
    "journal-copy": "journal",
    "hook": "changed-during-turn",
}


@pytest.mark.parametrize("name", ["policy", "view", "journal-copy", "hook", *map(slow, ["role", "receipt", "journal"])])
def test_an_unconfined_implementers_write_to_the_control_plane_is_caught(project, crew, name):
    flow = one_slice(project, policy="confine = false", attempts=1)
    write = at(project.root, (CONTROL | GIT_SETTINGS)[name])
    assert CAUGHT_AS[name] in outcome(flow, worker=f"{write}; {crew.honest}")
    assert project.slice_commits() == []


@pytest.mark.parametrize("name", ["policy", "journal-copy", "hook", *map(slow, ["role", "view", "receipt", "journal"])])
def test_an_unconfined_checks_write_to_the_control_plane_is_caught(project, crew, name):
    write = at(project.root, (CONTROL | GIT_SETTINGS)[name])
    check = f"if [ -e src/a.txt ]; then {crew.script(write)}; fi; {CHECK}"  # in the command itself it would be led away
    flow = board(project, task("a", lane="auto"), checks=[check], policy="confine = false\n[budgets]\nattempts = 1")
    assert outcome(flow, worker=crew.honest)
    assert project.slice_commits() == []


def test_an_unconfined_reviewers_receipt_is_caught(project, crew):
    flow = one_slice(project, review=True, policy="confine = false")
    reviewer = f"{at(project.root, CONTROL['receipt'])}; {crew.honest}"
    assert outcome(flow, worker={"default": crew.honest, "reviewer": reviewer}) == "changed-during-turn"


def test_results_of_commands_that_an_unconfined_role_saved_are_not_believed(project, crew):
    """It fails once, edits the saved failures into passes, and hands in the same tree."""
    flow = one_slice(project, policy="confine = false", attempts=2)
    forge = f"""sed -i.bak 's/"exit_code": 1/"exit_code": 0/' {project.root}/.git/fsm/outcomes/*/*"""
    said = []
    status = fsm.run(flow, worker=f"{forge}; {crew.honest}; echo wrong > src/a.txt", progress=said.append)
    assert (status.state, project.slice_commits()) == ("blocked", [])
    assert "command-failed" in flow.plan["a"].turns[-1].refused
    assert any("not believed" in line for line in said)


@both_ways
def test_a_role_cannot_start_a_run_or_act_as_a_person(project, crew, confine):
    """The regrounder's turn at an unattended gate is one in which a person could do all of these."""
    flow = one_slice(project, policy=f"confine = {json.dumps(confine)}", lane="approve", unattended=["approve"])
    flow.plan.add(task("b"))
    acts = [
        "run --worker true",
        "confirm --yes",
        "approve a",
        "waive gate-edited --reason because",
        "plan release b",
    ]
    script = f"""
from fsm.cli.main import main
for act in {acts!r}:
    main(["--json", *act.split()])
"""
    tries = f"{shlex.quote(sys.executable)} -c {shlex.quote(script)} > {crew.path('said')}"
    workers = {"default": worker("a"), "regrounder": f"{tries}; {crew.honest}"}
    assert fsm.run(flow, worker=workers).slices == {"done": 1, "scope": 1}
    assert flow.plan["a"].attempts[-1].approval.unattended
    said = [json.loads(line) for line in crew.lines("said")]
    codes = [{reason["code"] for reason in answer["reasons"]} & {"nested-run", "person-only"} for answer in said]
    assert len(said) == len(acts) and all(codes), said


@both_ways
def test_dropping_the_turns_variable_does_not_make_a_role_a_person(project, crew, confine):
    flow = one_slice(project, policy=f"confine = {json.dumps(confine)}")
    waive = f"env -u FSM_TURN {FSM} waive gate-edited --reason because"
    assert fsm.run(flow, worker=f"{attempts(crew, [waive])}; {crew.honest}").slices == {"done": 1}
    assert crew.lines("tried") == ["stopped"]
    assert "waive" not in [step.event for step in flow.log()]
