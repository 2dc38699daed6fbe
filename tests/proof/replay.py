"""Runs `fsm check` on a repository's own commits, each against its first parent, and prints a JSON line for each.

    python -m tests.proof.replay REPOSITORY COUNT [--check COMMAND] [--until COMMIT]

It takes the latest COUNT first-parent commits and skips none. The repository's code is run, so read it first.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import fsm
from fsm.git.program import git


def replay(repository, count, checks=(), until="HEAD"):
    for commit in git(repository, "rev-list", "--first-parent", "--reverse", f"-{count}", until).split():
        yield fsm.check(repository, f"{commit}^..{commit}", checks=checks)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--check", action="append", default=[])
    parser.add_argument("--until", default="HEAD", help="the newest commit")
    given, tally = parser.parse_args(), Counter()
    for report in replay(given.repository.resolve(), given.count, given.check, given.until):
        print(json.dumps(report.as_json()), flush=True)
        tally[report.verdict] += 1
    print(json.dumps(tally))


if __name__ == "__main__":
    main()
