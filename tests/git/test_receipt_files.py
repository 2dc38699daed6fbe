"""`fsm verify --range` on the receipt files of an earlier release, as they were made and tampered with."""

import json
from pathlib import Path

import pytest

import fsm
from fsm.git.history import History
from fsm.protocol.tasks import digest_of
from fsm.store.location import locate
from fsm.workflow.commit_range import check_range
from fsm.workflow.receipts.reading import commits_in, receipts_in
from fsm.workflow.stats import stats
from tests.git.common import auto, planned, sh
from tests.git.common import objections as all_objections
from tests.support import task, worker

LEDGER = ".agent/metrics.jsonl"


@pytest.fixture
def old(fsm_project):
    """What a release made that committed before the review, and filed each verdict with a later commit.

    Tagged old-start, -set-up, -a-rejected, -a, -b, -receipt, and -dropped after a person rejected and cancelled c.
    """
    sh(fsm_project, f"git fast-import --quiet < '{Path(__file__).with_name('format_1.fast-export')}'")
    sh(fsm_project, "git reset -q --hard old-receipt")
    return fsm_project


@pytest.fixture
def clone(old):
    """The same, with tags that lack the `old-`."""
    sh(old, "for name in start set-up a b receipt; do git tag $name old-$name; done")
    return old


def objections(project, commits, **options):
    """But for a verdict that only a commit after the range files."""
    return [code for code in all_objections(project, commits, **options) if code != "not-accepted"]


def edit(project, pattern, change):
    """Change the JSON of the first file that matches."""
    path = min(project.root.glob(f".agent/receipts/{pattern}.json"))
    value = json.loads(path.read_text())
    change(value)
    path.write_text(json.dumps(value))


def amend(project, tag, script="true", change=None, pattern="b-*"):
    sh(project, f"git reset -q --hard {tag}; {script}")
    if change:
        edit(project, pattern, change)
    sh(project, "git add -A; git commit -q --amend --no-edit")


def forge(project, script):
    """Amend the work of b, and make its receipt name the new tree."""
    amend(project, "b", script)
    with History(project.root) as history:
        product = history.product(history.tree_of(history.head()))
    amend(project, "HEAD", change=lambda receipt: receipt["proof"].update(product=product))


def test_an_old_history_passes_where_a_rejected_commit_was_reworked(old):
    checked = check_range(locate(old), "old-start..HEAD", rerun=True)
    assert [item.outcome for item in checked] == ["", "rejected", "accepted", "accepted", ""]
    assert [reason for item in checked for reason in item.reasons] == []


@pytest.mark.parametrize(
    ("commits", "outcomes"),
    [
        ("old-receipt..old-dropped", ["rejected"]),
        ("old-a..old-b", ["pending"]),
        ("old-set-up..old-a", ["rejected", "pending"]),
    ],
)
def test_an_old_commit_fails_unless_it_is_accepted_by_the_end_of_the_range(old, commits, outcomes):
    assert [item.outcome for item in check_range(locate(old), commits) if item.reasons] == outcomes
    assert all_objections(old, commits) == ["not-accepted"] * len(outcomes)


def test_new_work_on_an_old_rejected_commit_does_not_accept_it(old):
    sh(old, "git reset -q --hard old-dropped")
    flow = planned(old, auto("d"))
    fsm.run(flow, worker=worker("d"))
    assert (old.slice_commits()[-1], all_objections(old, "old-start..HEAD")) == ("d", ["not-accepted"])


@pytest.mark.parametrize(
    ("script", "codes"),
    [
        ("echo more >> src/b.txt", ["tree-differs"]),
        ("echo more >> README.md", ["tree-differs", "outside-surfaces"]),
        ("echo 'judges = 1' >> .agent/policy.toml", ["outside-surfaces"]),
        ("rm .agent/receipts/b-*", ["receipt-missing"]),
        ("rm .agent/receipts/a-*", ["outside-surfaces"]),
        (f"git checkout -q HEAD~ {LEDGER}", ["ledger-differs"]),
        (f"tail -1 {LEDGER} > ../row; cat ../row >> {LEDGER}", ["ledger-differs"]),
        (f"sed '1s/change/fix/' {LEDGER} > ../rows; mv ../rows {LEDGER}", ["ledger-differs"]),
        (f"sed '$s/change/fix/' {LEDGER} > ../rows; mv ../rows {LEDGER}", ["ledger-differs"]),
        ("git commit -q --amend -m 'No trailers'", ["no-proof"]),
        ("git commit -q --amend -m Own -m 'Fsm-Own: receipt'", ["own-commit-holds-more"]),
        ("git commit -q --amend -m Short -m 'Fsm-Slice: ../b'", ["receipt-missing"]),
    ],
)
def test_an_amended_slice_commit(clone, script, codes):
    amend(clone, "b", script)
    assert objections(clone, "a..HEAD") == codes


def failed(results):
    return lambda receipt: receipt["proof"][results][0].update(exit_code=1)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda receipt: receipt["contract"].update(surfaces=["**"]), "contract-differs"),
        (lambda receipt: receipt.update(digest="0" * 64), "contract-differs"),
        (failed("checks"), "check-failed"),
        (failed("commands"), "command-failed"),
        (failed("claims"), "claim-false"),
        (lambda receipt: receipt["proof"].update(commands=[], claims=[]), "evidence-stale"),
        (lambda receipt: receipt["proof"].update(claims=[]), "no-claims"),
        (lambda receipt: receipt["proof"]["before"][0].update(exit_code=0), "not-red"),
        (lambda receipt: receipt["proof"].update(before=[], red_gate="carried over"), "not-red"),
        (lambda receipt: receipt["proof"]["checks"][0].update(read_from="junit"), "no-tests-ran"),
        (lambda receipt: receipt["proof"]["checks"][0].update(flaky=True), "flaky"),
        (lambda receipt: receipt.update(outcome="accepted"), "verdicts-contradict"),
        (lambda receipt: receipt.update(outcome="rejected"), "not-accepted"),
    ],
)
def test_a_receipt_that_shows_no_proof(clone, change, code):
    amend(clone, "b", change=change)
    assert code in all_objections(clone, "a..HEAD")


def test_only_a_waivable_guard_can_be_exempted(clone):
    def exempt(receipt):
        receipt["proof"]["checks"][0].update(exit_code=1, flaky=True)
        receipt["proof"]["exemptions"] = [{"code": c, "cause": "", "way_out": ""} for c in ("check-failed", "flaky")]

    amend(clone, "b", change=exempt)
    assert objections(clone, "a..HEAD") == ["check-failed"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "must be a JSON object"),
        ("{}", "version: is required"),
        ('{"version": 2}', "2 is unknown"),
        ('{"version": 1, "contract": 3}', "contract: must be an object"),
        ("[" * 500 + "]" * 500, "nested deeper"),
    ],
    ids=range(6),
)
def test_an_unreadable_receipt_is_named_with_its_fault(clone, text, message):
    amend(clone, "b", f"echo '{text}' > $(ls .agent/receipts/b-*)")
    [reason] = check_range(locate(clone), "a..HEAD")[0].reasons
    assert reason.code == "receipt-unreadable"
    assert reason.cause.startswith(".agent/receipts/b-") and message in reason.cause


def test_a_receipt_in_another_layout_is_the_same_receipt(clone):
    sh(clone, "git reset -q --hard b")
    [path] = clone.root.glob(".agent/receipts/b-*")
    text = json.dumps(json.loads(path.read_text()), sort_keys=True, indent=8)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    sh(clone, "git commit -qa --amend --no-edit")
    assert objections(clone, "a..HEAD") == []


def test_a_contract_from_a_release_with_fewer_fields_still_verifies(clone):
    sh(clone, "git reset -q --hard b")
    [path] = clone.root.glob(".agent/receipts/b-*")
    receipt = json.loads(path.read_text())
    del receipt["contract"]["locked_decisions"]
    old, new = receipt["digest"], digest_of(receipt["contract"])
    path.unlink()
    path.with_name(f"b-{new[:10]}.json").write_text(json.dumps(receipt | {"digest": new}))
    clone.write({LEDGER: (clone.root / LEDGER).read_text().replace(old, new)})
    sh(clone, f"git add -A; git log -1 --format=%B | sed s/{old}/{new}/ | git commit -q --amend -F -")
    assert objections(clone, "a..HEAD") == []


def test_a_forged_receipt_does_not_widen_the_contract(clone):
    forge(clone, "echo x >> README.md")
    assert objections(clone, "a..HEAD") == ["outside-surfaces"]


@pytest.mark.parametrize(
    ("script", "code"), [("echo x > src/b.txt", "command-failed"), ("echo true > tests/b", "not-red")]
)
def test_forged_results_are_caught_only_by_a_rerun(clone, script, code):
    forge(clone, script)
    assert objections(clone, "a..HEAD") == []
    assert code in objections(clone, "a..HEAD", rerun=True)


@pytest.mark.parametrize(
    ("tag", "script"),
    [
        ("set-up", "echo x >> README.md"),
        ("set-up", f"echo > {LEDGER}"),
        ("receipt", "echo x >> README.md"),
        ("receipt", "echo 'judges = 1' >> .agent/policy.toml"),
        ("receipt", "cp .agent/receipts/b-* .agent/receipts/c-0.json"),
        ("receipt", "rm .agent/receipts/a-*"),
    ],
)
def test_the_controllers_own_commit_holds_nothing_else(clone, tag, script):
    amend(clone, tag, script)
    assert objections(clone, "start..HEAD") == ["own-commit-holds-more"]


@pytest.mark.parametrize("tag", ["b", "receipt"])
@pytest.mark.parametrize("part", ["contract", "proof"])
def test_no_later_commit_rewrites_a_contract_or_a_proof(clone, tag, part):
    field = {"contract": "title", "proof": "summary"}[part]
    amend(clone, tag, change=lambda receipt: receipt[part].update({field: "Other"}), pattern="a-*")
    assert objections(clone, "start..HEAD") == ["receipt-rewritten"]


def test_a_rejection_cannot_be_turned_into_an_acceptance(old):
    name = old.git("diff", "--name-only", "old-receipt", "old-dropped", ".agent/receipts").rpartition("/")[2]
    sh(old, "git reset -q --hard old-dropped; git commit -q --allow-empty -C HEAD")
    amend(old, "HEAD", change=lambda receipt: receipt.update(outcome="accepted"), pattern=name[:-5])
    assert all_objections(old, "old-receipt..HEAD") == ["not-accepted", "receipt-rewritten", "verdicts-contradict"]


def test_rebased_and_squashed_commits_are_said_to_be_so(clone):
    sh(clone, "git reset -q --hard set-up; git commit -q --allow-empty -m Mine; git cherry-pick old-a-rejected")
    assert objections(clone, "HEAD~..HEAD") == ["basis-differs"]
    sh(clone, "git reset -q --hard set-up; git merge -q --squash b; git commit -qC b")
    assert objections(clone, "set-up..HEAD") == ["basis-differs"]


def test_a_pull_requests_merge_commit_passes_unless_it_holds_more(clone):
    sh(clone, "git reset -q --hard start")
    base = clone.commit({"README.md": "Meanwhile\n"})
    sh(clone, "git merge -q --no-edit receipt")
    assert objections(clone, f"{base}..HEAD") == []
    amend(clone, "HEAD", "echo x >> src/b.txt")
    assert objections(clone, f"{base}..HEAD") == ["merge-changed"]
    sh(clone, f"git reset -q --hard receipt; git merge -q --no-edit -s ours {base}")
    assert objections(clone, f"{base}..HEAD") == ["merge-changed"]
    sh(clone, "git reset -q --hard $(git commit-tree -m Three -p a -p b -p receipt receipt^{tree})")
    assert objections(clone, "receipt..HEAD") == ["merge-unchecked"]


def test_a_merge_may_join_two_ledgers_if_it_keeps_every_row(clone):
    sh(clone, "git reset -q --hard set-up")
    mine = clone.commit({LEDGER: '{"version": 1}\n'})
    sh(clone, f"git merge -q receipt || true; grep '^{{' {LEDGER} > ../rows; cp ../rows {LEDGER}; git commit -qam Both")
    assert objections(clone, f"{mine}..HEAD") == []
    amend(clone, "HEAD", f"tail -1 ../rows > {LEDGER}")
    assert objections(clone, f"{mine}..HEAD") == ["merge-changed"]


def test_old_and_new_commits_verify_and_sum_up_together_and_the_files_stay(old):
    files, before = old.git("rev-parse", "HEAD:.agent"), stats(locate(old))["total"]
    assert fsm.run(planned(old, auto("d")), worker=worker("d")).state == "idle"
    sh(old, "git clone -q . ../fresh")
    fresh = old.root.parent / "fresh"
    assert sh(fresh, "git rev-parse HEAD:.agent") == files
    assert all_objections(fresh, "old-start..HEAD", rerun=True) == []
    after = stats(locate(fresh))["total"]
    counts = [[total[name] for name in ("slices", "commits", "accepted", "rejected")] for total in (before, after)]
    assert counts == [[2, 3, 2, 1], [3, 4, 3, 1]]
    with History(fresh) as history:
        filed = receipts_in(history, commits_in(history, "old-start..HEAD"))
    said = [(one.receipt.slice, one.receipt.outcome) for one in filed]
    assert said == [("a", "rejected"), ("a", "accepted"), ("b", "accepted"), ("d", "accepted")]


@pytest.mark.parametrize(
    ("commits", "message"),
    [
        ("nowhere..HEAD", "'nowhere' is not a commit"),
        ("0" * 40 + "..HEAD", "is not a commit"),
        ("--all", "is not a commit"),
        ("HEAD..start", "holds no commits"),
        ("start...HEAD", "must be A..B"),
        ("..", "must be A..B"),
    ],
)
def test_a_bad_range_is_bad_input(clone, commits, message):
    with pytest.raises(fsm.InputError, match=message):
        objections(clone, commits)


def test_a_shallow_clone_verifies_what_it_holds_and_asks_for_the_rest(clone):
    sh(clone, 'git clone -q --depth 3 "file://$PWD" ../shallow')
    shallow = clone.root.parent / "shallow"
    assert objections(shallow, "HEAD~2..HEAD") == []
    for commits in ("HEAD~4..HEAD", "HEAD"):
        with pytest.raises(fsm.InputError, match="fetch-depth: 0"):
            objections(shallow, commits)


def test_named_tests_and_a_known_failure_verify_and_rerun(project):
    report = "<testsuite><testcase name='old'><failure/></testcase><testcase name='new'>%s</testcase></testsuite>"
    script = f'printf "{report}" "$(test -e src/a.txt || echo "<failure/>")" > $FSM_REPORT; exit 1'
    start = project.commit({"suite": script})
    flow = planned(project, task("a", kind="fix", commands=["sh suite"], lane="auto"))
    project.write({".agent/policy.toml": "version = 1\nchecks = ['sh suite']\n"})
    flow.wake()
    turn = flow.claim()
    flow.submit(turn, worker("a")(turn))
    assert flow.plan["a"].attempts[0].proof.tolerated
    assert all_objections(project, f"{start}..HEAD", rerun=True) == []
