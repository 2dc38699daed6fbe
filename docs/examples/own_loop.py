"""Drive fsm from your own loop."""

from sample import BRIEF, CHECKS, model, repository

import fsm

with repository() as repo:
    flow = fsm.Workflow.start(repo, BRIEF, checks=CHECKS, confirm=True)
    while turn := flow.claim():
        report = model(turn)  # your agent: give it turn.prompt, and let it work in turn.directory
        try:
            print(turn.role, "->", flow.submit(turn, report).state)
        except fsm.Refused as refusal:  # the next turn's prompt carries these
            print(turn.role, "was refused:", refusal.codes)
        except fsm.InputError as error:  # not a report at all; the key is still good, so ask once more
            print(turn.role, "must answer again:", error)
            flow.submit(turn, model(turn))
    assert flow.status().state is fsm.RunState.DONE
