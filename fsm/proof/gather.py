"""Everything that the proof's guards need, gathered for one tree and one contract."""

from collections.abc import Iterable

from attrs import evolve

from fsm.git.history import History
from fsm.git.work import strays_of, work_of
from fsm.git.worktree import Worktree
from fsm.proof.commands import Commands, tests_named_in
from fsm.proof.inspection import inspect
from fsm.protocol.observations import Evidence, Outcome
from fsm.protocol.paths import covered
from fsm.protocol.policy import Policy
from fsm.protocol.records import Bench
from fsm.protocol.states import Kind


def _names_a_missing_test(history: History, command: str, tree: str, new_tree: str) -> bool:
    """Whether the command names a test that the slice adds outside its test paths, so that `tree` lacks it."""
    return any(
        history.entry(new_tree, path) and not history.entry(tree, path)
        for paths in tests_named_in(command).values()
        for path in paths
    )


def gather(
    worktree: Worktree, history: History, commands: Commands, bench: Bench, policy: Policy, claims: Iterable[str]
) -> Evidence:
    contract = bench.contract
    basis, basis_tree = contract.basis, history.tree_of(contract.basis)
    snapshot, differences = work_of(worktree, history, bench, basis)
    signatures = worktree.signatures_of_work(snapshot.seen, bench.untracked)
    test_paths = contract.test_paths + policy.slices.test_paths
    checks = [check.run for check in policy.checks]
    wanted = [command.run for command in contract.commands]

    after = {
        command: commands.run(command, snapshot.tree, basis, label="the new tree", second_chance=True)
        for command in dict.fromkeys((*checks, *wanted, *claims))
    }
    checks_before = {command: commands.run(command, basis_tree, basis, label="the basis") for command in checks}
    before: dict[str, Outcome] = {}
    if contract.kind is not Kind.SETUP:
        tests = {item.path: item.new for item in differences if covered(item.path, test_paths)}
        laid_over = tests if contract.kind is Kind.CHANGE else {}
        tree = history.overlay(basis_tree, laid_over) if laid_over else basis_tree
        for command in wanted:
            outcome = commands.run(
                command, tree, basis, label="the basis with the new tests" if laid_over else "the basis"
            )
            lacks_test = not outcome.failed and _names_a_missing_test(history, command, tree, snapshot.tree)
            before[command] = evolve(outcome, found_no_test=True) if lacks_test else outcome

    since = history.commits_since(basis, snapshot.seen.head)
    return Evidence(
        contract=bench.digest,
        tree=snapshot.tree,
        product=history.product(snapshot.tree),
        seen=snapshot.seen,
        diff=inspect(history, differences, policy, test_paths),
        commits=None if since is None else len(since),
        strays=(*snapshot.strays, *strays_of(worktree, bench, snapshot.seen)),
        settled=worktree.is_unchanged(snapshot.seen, signatures),
        after=after,
        before=before,
        checks_before=checks_before,
    )
