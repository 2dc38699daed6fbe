from pathlib import Path

import fsm
from fsm.testing import Project
from tests.bench.peers.shared import main, make_plan


def steps(folder, size, count, mark):
    if not Path(folder, ".git").exists():
        Project.create(Path(folder))
    plan = fsm.Workflow.open(folder).plan
    if not plan:
        fields = ({"id": id} | {k: v for k, v in item.items() if k != "state"} for id, item in make_plan(size).items())
        plan.add(*(fsm.Task(**each) for each in fields), release=True)
    released = {id: item.state == "todo" for id, item in plan.items()}
    for step in range(count):
        mark()
        id = f"s{step % size}"
        (plan.withdraw if released[id] else plan.release)(id)
        released[id] = not released[id]


main(steps, None)
