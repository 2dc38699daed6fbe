import subprocess
import sys
from contextlib import contextmanager

from fsm.checkout.servers import servers_in

LISTEN = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True); input()"


@contextmanager
def server(directory, name="serve.py"):
    directory.mkdir(exist_ok=True)
    (directory / name).write_text(LISTEN)
    with subprocess.Popen(
        [sys.executable, name], cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        yield child.pid, int(child.stdout.readline())
        child.communicate(b"\n")


def test_only_the_persons_servers_in_home_are_found(home):
    with server(home / "site") as theirs, server(home.parent / "home-other"), server(home, "fsm"):
        [found] = servers_in(home)
    assert (found.pid, found.port) == theirs and found.command.endswith("serve.py")
    assert servers_in(home) == []
