"""A process for the tests: appends COUNT steps, and prints the number of each once it is acknowledged."""

import os
import sys
from pathlib import Path

from fsm.store.journal import Journal

if __name__ == "__main__":
    store_dir, spare_dir, count = sys.argv[1:]
    journal = Journal(Path(store_dir), Path(spare_dir))
    os.write(1, b"ready\n")
    sys.stdin.read()
    for _ in range(int(count)):
        with journal.locked():
            step = {"pid": os.getpid(), "padding": "x" * (journal.seq * 997 % 9000)}
            seq = journal.append(step, {"run": {"add": {"steps": [journal.seq + 1]}}})
        os.write(1, b"%d\n" % seq)
