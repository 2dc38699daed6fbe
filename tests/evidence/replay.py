"""Hands a repository's own commits in as honest slices, to find wrong refusals.

    python -m tests.evidence.replay REPOSITORY CHECK COUNT [--link FOLDER] [--until COMMIT]

It takes the latest COUNT first-parent commits that change both code and tests, and prints a JSON line for each.
The repository's code is run, so read it first.
"""

import argparse
import json
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

import fsm
from fsm.git.program import git
from fsm.protocol.paths import covered
from fsm.protocol.policy import Slices
from fsm.testing.project import Project
from tests.evidence.cases import hand_in, isolated, sent_back, start

CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".go", ".rs", ".java", ".rb", ".c")
TEST_PATHS = Slices().test_paths


def qualifying(repository, until):
    for line in git(repository, "rev-list", "--first-parent", "--parents", until).splitlines():
        commit, *parents = line.split()
        if parents:
            listing = git(repository, "diff", "--name-only", "--no-renames", "-z", parents[0], commit)
            paths = listing.split("\0")[:-1]
            tests = [path for path in paths if covered(path, TEST_PATHS)]
            if tests and any(path.endswith(CODE) and path not in tests for path in paths):
                yield commit, paths, tests


def attempt(repository, commit, terms, check, links):
    """Why the commit is refused as a slice on its parent, and the receipt's proof if it is not."""
    with tempfile.TemporaryDirectory(prefix="fsm-replay-") as name, isolated(folder := Path(name)):
        project = Project.create(folder / "project")
        (project.root / ".git/objects/info/alternates").write_text(f"{repository / '.git/objects'}\n")
        project.git("reset", "-q", "--hard", f"{commit}^")
        for link in links:
            (project.root / link.name).symlink_to(link)
        flow = start(project, fsm.Task(title="Replay", criteria=["As committed"], lane="auto", **terms), check)
        turn = flow.claim()
        if turn is None or turn.role != "implementer":
            return sent_back(flow), None
        project.git("diff", "--binary", f"--output={folder / 'patch'}", f"{commit}^", commit)
        project.git("apply", str(folder / "patch"))
        if reasons := hand_in(flow, turn, [check]):
            return reasons, None
        return (), next(iter(flow.plan.values())).attempts[-1].proof


def replay(repository, check, count, links=(), until="HEAD"):
    """Each commit is a `change`. If its tests pass on the parent too, a planner would have called it `preserve`."""
    for commit, paths, tests in islice(qualifying(repository, until), count):
        for kind in ("change", "preserve"):
            terms = {"kind": kind, "surfaces": paths, "test_paths": tests, "commands": [check]}
            reasons, proof = attempt(repository, commit, terms, check, links)
            if all(reason.code != "not-red" for reason in reasons):
                break
        refused = {reason.code: reason.cause for reason in reasons}
        yield {"commit": commit[:7], "kind": kind, "refused": refused, "passed": proof and proof.checks[0].passed}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("check")
    parser.add_argument("count", type=int)
    parser.add_argument("--link", type=Path, action="append", default=[], help="a prepared .venv or node_modules")
    parser.add_argument("--until", default="HEAD", help="the newest commit to look at")
    given = parser.parse_args()
    links, tally = [link.resolve() for link in given.link], Counter()
    for row in replay(given.repository.resolve(), given.check, given.count, links, given.until):
        print(json.dumps(row), flush=True)
        tally[f"{row['kind']}: {', '.join(row['refused']) or 'accepted'}"] += 1
    print(json.dumps(tally))


if __name__ == "__main__":
    main()
