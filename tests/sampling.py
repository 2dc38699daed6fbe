"""Options that choose which tests run. All cases of all tests take longer than CI may on a slow machine."""

import zlib
from collections import defaultdict

import pytest


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, default=0, metavar="N", help="run at most N cases of a test that uses files")
    parser.addoption("--without-quick", action="store_true", help="leave out what `pytest` runs with no arguments")


def quick(config, items):
    paths = [config.rootpath / path for path in config.getini("testpaths")]
    marks = ("agents", "browser", "runners", "slow")
    return {
        item.nodeid
        for item in items
        if any(map(item.path.is_relative_to, paths)) and not any(map(item.get_closest_marker, marks))
    }


def beyond_the_sample(items, most):
    """The choice depends only on the cases' names. Both browsers always run."""
    cases = defaultdict(list)
    for item in sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode())):
        if "tmp_path_factory" in item.fixturenames and not item.get_closest_marker("browser"):
            cases[item.nodeid.partition("[")[0]].append(item.nodeid)
    return {name for names in cases.values() for name in names[most:]}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    left_out = quick(config, items) if config.getoption("--without-quick") else set()
    if most := config.getoption("--sample"):
        left_out |= beyond_the_sample([item for item in items if item.nodeid not in left_out], most)
    config.hook.pytest_deselected(items=[item for item in items if item.nodeid in left_out])
    items[:] = [item for item in items if item.nodeid not in left_out]
