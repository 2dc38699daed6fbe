import json
import os

from tests.bench.peers.shared import flip, main, make_plan


def steps(folder, size, count, mark):
    plan = make_plan(size)
    lines = [json.dumps(flip(plan, step)).encode() + b"\n" for step in range(count)]
    descriptor = os.open(f"{folder}/log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for line in lines:
        mark()
        os.write(descriptor, line)
        os.fdatasync(descriptor)


main(steps, None)
