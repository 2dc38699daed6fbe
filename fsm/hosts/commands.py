"""What the four commands tell a model."""

from typing import NamedTuple

DRIVE = (
    "Then call the fsm server's `next_task` tool, and keep doing as each result's `do` field says until the run is "
    "over or waits for me. The server takes a few seconds to connect. "
    "Never commit, or run an `fsm` command other than `fsm try`. "
    "Work in the `directory` that each turn gives you, and write nowhere else."
)
REPORT = "Tell me in one line where the run now stands, and do nothing else."


class Command(NamedTuple):
    verb: str
    about: str
    then: str

    @property
    def name(self) -> str:
        return f"fsm-{self.verb}"

    def prompt(self, words: str, shell: str = "") -> str:
        """`words` stands for what the person typed. `shell` has the host itself run a command, as the person."""
        if self.verb == "start":
            opening = (
                f"Start an fsm mission for this: {words}\n\n"
                "Read enough of the project to write a brief with acceptance statements, and ask me about anything "
                "unclear. Call the fsm server's `propose` tool with it. If I gave no mission, use BRIEF.md. If there "
                "is none, I mean the board's released slices, so propose nothing."
            )
        elif shell:
            opening = f"I ran `fsm {self.verb}`, which said:\n\n{shell}"
        else:
            unless = "If the fsm run is parked or blocked, call" if self.verb == "resume" else "Call"
            opening = f"{unless} the fsm server's `ask_person` tool with act `{self.verb}`."
        return f"{opening}\n\n{self.then}\n"


COMMANDS = (
    Command("start", "Start an fsm mission in this chat", DRIVE),
    Command("resume", "Go on with the fsm run in this chat", DRIVE),
    Command("park", "Stop the fsm run so that it can be resumed", REPORT),
    Command("cancel", "End the fsm run; commits and the plan stay", REPORT),
)
