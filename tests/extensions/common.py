from textwrap import dedent

import fsm
from tests.support import board, task

PATH = "tools/rules.py"
LISTED = f'extensions = ["{PATH}"]\n'


def rule(event, answer, options=""):
    """An extension with one guard, whose answer is on line 6."""
    return dedent(f'''\
        import fsm

        @fsm.guard("house-rule", "Keep to it."{options and ", "}{options})
        def rule(step, event):
            """The house rule holds."""
            return {answer}

        GUARDS = {{{event!r}: [rule]}}
        ''')


def ruled(project, source, *tasks, policy=""):
    """A board run with that extension, committed, and by default one slice in the `auto` lane."""
    project.commit({PATH: source})
    return board(project, *(tasks or [task("a", lane="auto")]), policy=LISTED + policy)


def codes(status):
    return [reason.code for reason in status.reasons]


def events_of(flow):
    return [step.event for step in flow.log()]


def prompts_of(flow, scripted):
    """Run, and give each role's last prompt."""
    seen = {}

    def keep(turn):
        seen[turn.report] = turn.prompt
        return scripted(turn)

    fsm.run(flow, worker=keep)
    return seen
