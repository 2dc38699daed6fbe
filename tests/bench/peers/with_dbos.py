from dbos import DBOS, DBOSClient, SetWorkflowID

from tests.bench.peers.shared import first_ready, flip, main, make_plan


def steps(folder, size, count, mark):
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{folder}/state.db", "log_level": "ERROR"})

    @DBOS.step()
    def move(plan, step):
        """Only the change is saved, as DBOS is meant to be used."""
        return make_plan(size) if plan is None else flip(plan, step)

    @DBOS.workflow()
    def run():
        plan = move(None, 0)
        for step in range(count):
            mark()
            plan.update(move(plan, step))

    DBOS.launch()
    with SetWorkflowID("run"):
        run()
    DBOS.destroy()


def resume(folder):
    """Through the client, without launching the runtime: the quickest way that it offers."""
    plan = {}
    for step in DBOSClient(system_database_url=f"sqlite:///{folder}/state.db").list_workflow_steps("run"):
        plan.update(step["output"])
    return first_ready(plan)


main(steps, resume)
