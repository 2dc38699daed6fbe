"""`--sample N`: every test runs, but one that works on disk with at most N of its cases.

All cases of all tests take longer than CI may on a slow machine. The choice depends only on the cases' names.
"""

import zlib
from collections import defaultdict

import pytest


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, default=0, metavar="N", help="run at most N cases of each test on disk")


def chosen(names, most):
    return set(sorted(names, key=lambda name: zlib.crc32(name.encode()))[:most])


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not (most := config.getoption("--sample")):
        return
    cases = defaultdict(set)
    for item in items:
        if "tmp_path_factory" in item.fixturenames and not item.get_closest_marker("browser"):
            cases[item.nodeid.partition("[")[0]].add(item.nodeid)
    left_out = {name for names in cases.values() for name in names - chosen(names, most)}
    config.hook.pytest_deselected(items=[item for item in items if item.nodeid in left_out])
    items[:] = [item for item in items if item.nodeid not in left_out]
