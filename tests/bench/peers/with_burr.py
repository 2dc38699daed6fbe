from burr.core import ApplicationBuilder, action
from burr.core.persistence import SQLitePersister

from tests.bench.peers.shared import first_ready, flip, main, make_plan


def persister(folder):
    return SQLitePersister.from_values(f"{folder}/state.db")


def steps(folder, size, count, mark):
    @action(reads=["plan", "step"], writes=["plan", "step"])
    def move(state):
        return state.update(plan=state["plan"] | flip(state["plan"], state["step"]), step=state["step"] + 1)

    saved = persister(folder)
    saved.initialize()
    application = (
        ApplicationBuilder()
        .with_actions(move=move)
        .with_transitions(("move", "move"))
        .with_state(plan=make_plan(size), step=0)
        .with_entrypoint("move")
        .with_identifiers(app_id="run", partition_key="bench")
        .with_state_persister(saved)
        .build()
    )
    for _ in range(count):
        mark()
        application.step()


def resume(folder):
    return first_ready(persister(folder).load("bench", "run")["state"]["plan"])


main(steps, resume)
