"""Turns the user's examples into what the controller would see of them, in a private checkout."""

import os
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from attrs import evolve

from fsm.errors import InputError
from fsm.extensions.observing import added_lines
from fsm.git.commits import loose_commit
from fsm.git.history import Entry, History
from fsm.git.program import listed
from fsm.git.refs import resolve
from fsm.inputs.policy import read_policy
from fsm.proof.candidate import Candidate
from fsm.proof.repository import Repository
from fsm.proof.scope import path_findings
from fsm.proof.terms import ProofTerms
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Outcome
from fsm.protocol.paths import is_control, segments
from fsm.protocol.policy import Policy
from fsm.protocol.states import Lane
from fsm.protocol.tasks import Contract, Task
from fsm.store.location import Repo, locate
from fsm.testing import specimens
from fsm.testing.examples import Examples, Work, all_work
from fsm.testing.project import Project
from fsm.testing.scenario import Sample, Scenario
from fsm.testing.scripted import Files
from fsm.testing.world import Bounds

EXECUTABLE, LINK = 0o100755, 0o120000


@contextmanager
def scenario_of(machines: Machines, bounds: Bounds, examples: Examples, repo: Repo | None) -> Iterator[Scenario]:
    """Nothing in `repo` is written."""
    _check_names(machines, examples)
    policy = Policy() if repo is None else read_policy(locate(repo))
    if not (examples.honest or examples.dishonest or examples.tasks or examples.refused_tasks):
        yield Scenario(bounds, policy, examples)
        return
    if not examples.honest:
        raise InputError("examples: give at least one piece of honest work")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fsm-examples-")))
        root = Project.create(folder / "project").root if repo is None else locate(repo).root
        head = resolve(root, "HEAD")
        repository = stack.enter_context(
            Repository(root, policy, base=head, folder=folder / "checkout", saved=folder / "outcomes")
        )
        history = repository.history
        tree = _with_files(history, history.overlay(history.tree_of(head), _uncommitted(history, root)), examples.base)
        repository.base = loose_commit(repository.checkout.git_dir, tree, head, "Before the work")
        tasks = _tasks(examples)
        samples = [*_samples(repository, examples, (*tasks, *examples.refused_tasks))]
        _check_each_task_has_work(tasks, examples.refused_tasks, samples)

        @cache
        def run(command: str, work: Sample | None) -> Outcome:
            return repository.run(command, _with_files(history, tree, work.files if work else {}), "the work")

        yield Scenario(bounds, policy, examples, tasks, {work.id: work for work in samples}, run)


def _uncommitted(history: History, root: Path) -> dict[str, Entry | None]:
    """A rule's script need not be committed to be tested."""

    def entry(file: Path) -> Entry | None:
        if file.is_symlink():
            return history.blob(os.fsencode(os.readlink(file)))._replace(mode=LINK)
        made = history.blob(file.read_bytes()) if file.is_file() else None
        return made._replace(mode=EXECUTABLE) if made and file.stat().st_mode & stat.S_IXUSR else made

    paths = (line[3:] for line in listed(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"))
    return {path: entry(root / path) for path in paths if not (is_control(path) or (root / path / ".git").exists())}


def _with_files(history: History, tree: str, files: Files) -> str:
    changes: dict[str, Entry | None] = {}
    for name, text in files.items():
        path = "/".join(segments(name))
        if not path or name.startswith("/") or {"..", ".git"} & set(segments(path)) or not isinstance(text, str | None):
            raise InputError(f"examples: {name!r} must be a path in the repository, with text, or None to delete it")
        made, old = None if text is None else history.blob(text.encode()), history.entry(tree, path)
        changes[path] = made._replace(mode=EXECUTABLE) if made and old and old.mode == EXECUTABLE else made
    return history.overlay(tree, changes)


def _check_names(machines: Machines, examples: Examples) -> None:
    for field, some in (("honest", examples.honest), ("dishonest", examples.dishonest)):
        if not (isinstance(some, Mapping) and all(isinstance(work, Mapping | Work) for work in some.values())):
            raise InputError(f'examples: {field}: must map names to files, as in {{"a name": {{"a.txt": "text"}}}}')
    if both := [name for name in examples.honest if name in examples.dishonest]:
        raise InputError(f"examples: {both[0]!r} names both honest and dishonest work")
    if not (examples.times and all(examples.evidence.values())):
        raise InputError("examples: `times`, and each list in `evidence`, needs at least one value")
    own = [stage for stage in machines.stages.values() if not stage.is_built_in]
    gathering = {guard.code for guard in machines.added if guard.evidence}
    of_work = [name for _, work, _ in all_work(examples) for name in work.evidence]
    for field, names, known in (
        ("evidence", examples.evidence, gathering),
        ("a work's evidence", of_work, gathering | {stage.name for stage in own if stage.command}),
        (
            "tested_elsewhere",
            examples.tested_elsewhere,
            {*(one.code for one in machines.added), *(it.name for it in own)},
        ),
    ):
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"examples: {field}: {unknown[0]!r} is not one of: {', '.join(sorted(known)) or 'none'}")


def _tasks(examples: Examples) -> tuple[Task, ...]:
    given = (*examples.tasks, *examples.refused_tasks)
    for task in given:
        if not task.id or sum(task.id == other.id for other in given) > 1:
            raise InputError(f"examples: the task {task.title!r} needs an id of its own")
        if missing := task.missing_terms():
            raise InputError(f"examples: the task {task.id} lacks {', '.join(missing)}")
    paths = dict.fromkeys(path for _, work, _ in all_work(examples) for path in work.files)
    return tuple(examples.tasks) or (evolve(specimens.task("task"), surfaces=tuple(paths)),)


def _samples(repository: Repository, examples: Examples, tasks: Sequence[Task]) -> Iterator[Sample]:
    history, companions = repository.history, repository.policy.slices.companions
    for name, work, is_honest in all_work(examples):
        tree = _with_files(history, history.tree_of(repository.base), work.files)
        change = Candidate(repository, tree, ProofTerms())
        if not change.differences:
            raise InputError(f"examples: {name!r} changes nothing")
        outside = {}
        for task in (task for task in tasks if work.task in ("", task.id)):
            contract = Contract(**task.terms(), slice=task.id, basis="", lane=Lane.AUTO, companions=companions)
            outside[task.id] = [found.path for found in path_findings(history, change.differences, contract)]
        if not outside:
            raise InputError(f"examples: {name!r} is for the task {work.task!r}, and there is none")
        if all(outside.values()):
            raise InputError(
                f"examples: {name!r} changes {min(outside.values(), key=len)[0]}, which no contract allows, so fsm "
                "would refuse it whatever your rules say. Add it to a task's `surfaces`, or to `companions`."
            )
        yield Sample(
            name=name,
            is_honest=is_honest,
            is_rework=work.rework,
            files=work.files,
            tasks=frozenset(id for id, paths in outside.items() if not paths),
            diff=change.diff,
            added_lines=added_lines(history, repository.base, tree),
            evidence=work.evidence,
        )


def _check_each_task_has_work(tasks: Sequence[Task], refused: Sequence[Task], samples: Sequence[Sample]) -> None:
    for task in (*tasks, *refused):
        if not any(work.is_honest and not work.is_rework and task.id in work.tasks for work in samples):
            raise InputError(f"examples: no honest work fits the surfaces of the task {task.id}")
    for work in samples:
        if work.tasks.isdisjoint(task.id for task in tasks) and not work.is_honest:
            raise InputError(f"examples: {work.name!r} fits only refused tasks, so it would not be tried")
