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

from fsm.testing.project import Project
from tests.board.chromium import chromium
from tests.board.common import large

ROUNDS = 7
PAINTED = """(selector) => new Promise((done) => {
  const look = () => document.querySelector(selector) ? setTimeout(done) : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""


def measure(browser, flow, board, times, id):
    page = browser.new_page(viewport={"width": 1440, "height": 800})

    @contextmanager
    def until(name, selector):
        start = time.perf_counter()
        yield
        page.evaluate(PAINTED, selector)
        times[name].append(1000 * (time.perf_counter() - start))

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
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        flow = large(Project.create(Path(folder)), size)
        command = [sys.executable, "-m", "fsm", "-C", folder, "board", "--no-browser"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as board:
            try:
                for id in [id for id, item in flow.state.slices.items() if item.state == "scope"][-ROUNDS:]:
                    measure(browser, flow, board, times, id)
            finally:
                board.terminate()
        print(f"{size:,} slices, Chromium {browser.version}, load average {os.getloadavg()[0]:.1f}")
    for name, values in times.items():
        print(f"{median(values):6.0f}  {name}")
