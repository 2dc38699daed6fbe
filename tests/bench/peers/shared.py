"""What every side of the benchmark does: keep a plan, flip one slice durably, and say which slice is next."""

import json
import sys
import time
from itertools import pairwise


def make_plan(size):
    return {
        f"s{n}": {
            "title": f"Add feature {n}",
            "criteria": [f"Feature {n} works"],
            "surfaces": [f"src/feature_{n}.py"],
            "commands": [f"pytest tests/test_{n}.py"],
            "state": "todo",
        }
        for n in range(size)
    }


def flip(plan, step):
    """The one slice that this step changes."""
    id = f"s{step % len(plan)}"
    return {id: plan[id] | {"state": "scope" if plan[id]["state"] == "todo" else "todo"}}


def first_ready(plan):
    return next((id for id, item in plan.items() if item["state"] == "todo"), None)


def main(steps, resume):
    """`steps FOLDER SIZE COUNT` prints the seconds of each step. `resume FOLDER` prints what is next."""
    verb, folder, *numbers = sys.argv[1:]
    if verb == "resume":
        print(resume(folder))
        return
    marks = []
    steps(folder, *map(int, numbers), lambda: marks.append(time.perf_counter()))
    print(json.dumps([later - earlier for earlier, later in pairwise(marks)]))
