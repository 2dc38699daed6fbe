"""Times the served page in Chromium: `python -m tests.board.benchmark [SLICES]`. Prints medians, in milliseconds."""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil

from fsm.testing.project import Project
from tests.board.browsers import launched
from tests.board.common import large

ROUNDS = 5
PAINTED = """(selector) => new Promise((done) => {
  const look = () => document.querySelector(selector) ? setTimeout(done) : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""


def measure(browser, flow, board, times, id):
    page = browser.new_page(viewport={"width": 1440, "height": 800})
    tools, server = page.context.new_cdp_session(page), psutil.Process(board.pid)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def clocks():
        metrics = {metric["name"]: metric["value"] for metric in tools.send("Performance.getMetrics")["metrics"]}
        return time.perf_counter(), metrics["TaskDuration"], sum(server.cpu_times()[:2])

    @contextmanager
    def until(name, selector):
        start = clocks()
        yield
        page.evaluate(PAINTED, selector)
        times[name].append([1000 * (after - before) for before, after in zip(start, clocks(), strict=True)])

    address = board.stdout.readline()
    with until("load", ".card"):
        page.goto(address)
    with until("open a slice", f"#details[data-slice={id}]"):
        page.evaluate(f"location.hash = 'columns/{id}'")
    flow.plan.release(id)
    with until("show another process's step", f"[data-tone=todo] [data-key={id}]"):
        pass
    with until("draw the graph", ".node"):
        page.evaluate(f"location.hash = 'graph/{id}'")
    with until("filter", ".node[data-key=t101]:not(.dimmed)"):
        page.fill("#filter", "t101")
    page.close()
    print(file=board.stdin, flush=True)


if __name__ == "__main__":
    size, times = int(sys.argv[1]) if sys.argv[1:] else 1_000, defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, launched("chromium") as browser:
        flow = large(Project.create(Path(folder)), size)
        command = [sys.executable, "-m", "fsm", "-C", folder, "board", "--no-browser"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as board:
            try:
                for id in [id for id, item in flow.state.slices.items() if item.state == "scope"][-ROUNDS:]:
                    measure(browser, flow, board, times, id)
            finally:
                board.terminate()
        print(f"{size:,} slices, Chromium {browser.version}, load average {os.getloadavg()[0]:.1f}")
    print(f"{'elapsed':>12}{'page CPU':>12}{'server CPU':>12}")
    for name, rounds in times.items():
        print(*(f"{median(values):12.0f}" for values in zip(*rounds, strict=True)), f"  {name}", sep="")
