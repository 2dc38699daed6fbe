"""A role that oversteps is stopped under bubblewrap. Without it, only what is in its workspace is looked at."""

import json
import shlex
import sys

import pytest

import fsm
from tests.driver.crew import FSM, both_ways, needs_bubblewrap, one_slice, refusals, slow
from tests.support import BUT_THE_POLICY, task, worker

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
    "policy": "mkdir -p {tree}/.agent && echo '# stray' >> {tree}/.agent/policy.toml",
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
    assert "stray" not in project.git("log", "--patch", "--format=%s", "main")
    assert project.git("ls-tree", "HEAD", "README.md", "src/base.txt").count("100644") == 2


@needs_bubblewrap
def test_a_confined_reviewer_can_write_in_its_workspace_alone(project, crew):
    flow = one_slice(project, review=True)
    writes = [at(tree, write) for tree in (".", project.root) for write in WRITES.values()]
    writes += [at(project.root, write) for write in (CONTROL | GIT_SETTINGS).values()]
    workers = {"default": crew.honest, "reviewer": f"{attempts(crew, writes)}; {crew.honest}"}
    assert fsm.run(flow, worker=workers).slices == {"done": 1}
    assert crew.lines("tried") == ["wrote"] * len(WRITES) + ["stopped"] * (len(writes) - len(WRITES))
    assert (project.git("status", "--porcelain", BUT_THE_POLICY), flow.verify()) == ("", ())
    assert_nothing_stray_is_committed(project)


def test_what_an_unconfined_evaluator_leaves_is_not_refused_and_reaches_nobody(project, crew):
    flow = one_slice(project, review=True, policy="confine = false")
    writes = [*(at(".", write) for write in WRITES.values()), "echo stray > new-file", "echo stray >> src/a.txt"]
    as_new = 'test -z "$(git status -s)" && ! grep -r stray README.md src'
    evaluator = f"{as_new} && {attempts(crew, writes)} && {crew.honest}"
    workers = {"default": crew.honest, "reviewer": evaluator, "auditor": evaluator}
    assert fsm.run(flow, worker=workers).slices == {"done": 1}
    assert (refusals(flow), crew.lines("tried")) == ([], ["wrote"] * len(writes) * 2)
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    assert_nothing_stray_is_committed(project)


def test_an_unconfined_implementers_git_tricks_stay_in_its_workspace(project, crew):
    flow = one_slice(project, policy="confine = false")
    settings = (project.root / ".git/config").read_text()
    tricks = [*GIT_SETTINGS.values(), WRITES["git-commit"], "git -C {tree} branch stray", "git -C {tree} tag stray"]
    tries = attempts(crew, [at(".", trick) for trick in tricks])
    assert fsm.run(flow, worker=f"{tries}; {crew.honest}").slices == {"done": 1}
    assert crew.lines("tried") == ["wrote"] * len(tricks)
    assert (project.root / ".git/config").read_text() == settings
    assert not (project.root / ".git/hooks/pre-commit").exists()
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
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


@pytest.mark.parametrize("name", ["policy", *map(slow, ["role", "receipt"])])
def test_an_edit_to_fsms_own_files_in_a_workspace_is_refused(project, crew, name):
    flow = one_slice(project, policy="confine = false", attempts=1)
    fsm.run(flow, worker=f"{at('.', CONTROL[name])}; {crew.honest}")
    assert ("outside-surfaces" in refusals(flow), project.slice_commits()) == (True, [])


def test_a_policy_that_an_unconfined_worker_rewrites_is_neither_used_nor_committed(project, crew):
    flow = one_slice(project, policy="confine = false", attempts=1)
    weaken = f"""echo 'version = 1\nchecks = ["true"]' > {project.root}/.agent/policy.toml"""
    status = fsm.run(flow, worker=f"{weaken}; {crew.honest}; echo other > src/base.txt")
    assert (status.state, project.slice_commits()) == ("blocked", [])
    assert flow.state.run.policy.checks[0].run != "true"
    assert project.git("ls-files", ".agent") == ""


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
