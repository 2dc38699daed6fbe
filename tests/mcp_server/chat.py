"""The SDK's client on a real `fsm mcp` process, with a scripted model behind it."""

import os
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types

from fsm.store.codec import dump
from tests.support import BRIEF, write_policy

YES = {"agree": True}


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def staff(project, scripted, policy="", command=None):
    """Name a worker, in a process of its own, for the turns that the controller starts."""
    command = command or scripted.command(project.root.parent / "script.json")
    write_policy(project, f"{policy}\n[workers.scripted]\ncommand = '''{command}'''\n")


def codes(result):
    return [reason["code"] for reason in result["reasons"]]


class Chat:
    """`person` is given each form and returns its content, or None to decline. Without one, there are no forms."""

    def __init__(self, project, person=None, mode="auto", env=None):
        self.project, self.person, self.mode, self.env = project, person, mode, env or {}
        self.forms, self.progress = [], []

    def __enter__(self):
        self._stack, known = ExitStack(), psutil.Process().children()
        self.portal = self._stack.enter_context(start_blocking_portal())
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "fsm", "mcp"], cwd=self.project.root, env={**os.environ, **self.env}
        )
        client = Client(server, mode=self.mode, elicitation_callback=self._elicit if self.person else None)
        self.client = self._stack.enter_context(self.portal.wrap_async_context_manager(client))
        (self.process,) = [child for child in psutil.Process().children() if child not in known]
        self.tools = {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}
        return self

    def __exit__(self, *_):
        self._stack.close()

    async def _elicit(self, _, form):
        self.forms.append(form)
        content = self.person(form)
        return types.ElicitResult(action="decline" if content is None else "accept", content=content)

    async def send(self, tool, arguments):
        async def note(_progress, _total, message):
            self.progress.append(message)

        return await self.client.call_tool(tool, arguments, progress_callback=note)

    def _call(self, tool, arguments, *, is_error):
        reply = self.portal.call(self.send, tool, arguments)
        if tool in self.tools:
            jsonschema.validate(reply.structured_content, self.tools[tool].output_schema)
        if reply.structured_content.get("working") and tool != "next_task":
            return self.wait(is_error=is_error)
        assert reply.is_error == is_error or reply.structured_content.get("working"), reply.structured_content
        return reply.structured_content

    def call(self, tool, **arguments):
        return self._call(tool, arguments, is_error=False)

    def refused(self, tool, **arguments):
        return self._call(tool, arguments, is_error=True)

    def wait(self, *, is_error=False):
        while (result := self._call("next_task", {}, is_error=is_error)).get("working"):
            pass
        return result

    def propose(self):
        return self.call("propose", brief=dump(BRIEF))

    def take_turn(self, scripted, **arguments):
        turn = self.call("claim", **arguments)["turn"]
        return self.call("submit", key=turn["key"], report=scripted.act(turn["prompt"], Path(turn["directory"])))

    def drive(self, scripted):
        """Do as each result says, until the run ends or needs the person."""
        while (result := self.wait())["status"]["continuation"] == "continue":
            if "`claim`" in result["do"]:
                self.take_turn(scripted)
        return result

    def kill_and_restart(self):
        self.process.send_signal(signal.SIGKILL)
        self.__exit__()
        self.__enter__()
