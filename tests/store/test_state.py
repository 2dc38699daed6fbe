import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import fsm
from fsm.protocol.records import Slice, replaced
from fsm.protocol.states import SliceState
from fsm.store import slices
from fsm.store.location import locate
from fsm.store.locks import hold
from fsm.store.state import Gone, Store
from fsm.store.status import read_status
from fsm.workflow.views import refresh_views
from tests.support import task


def put(store, *items):
    with store.locked() as state:
        step = {"at": 0, "event": "edit_plan", "actor": "person", "moves": []}
        store.record(step, state.run, {item.id: item for item in items})


def filled(project, count):
    store = Store(locate(project))
    put(store, *(Slice(task=task(f"s{number}"), order=number) for number in range(count)))
    return store


def test_a_state_never_changes_whoever_writes_and_however_late_it_is_read(fsm_project):
    writer, reader = filled(fsm_project, 3), Store(locate(fsm_project))
    expected, seen = dict(writer.read().slices), []
    for number in range(3, 2 * slices.MOST_RECENT):
        seen += [(store.read(), dict(expected)) for store in (writer, reader)]
        changed = replaced(expected[f"s{number // 2}"], {"state": list(SliceState)[number % 3], "revision": number})
        new = Slice(task=task(f"s{number}"), order=number)
        put(writer, changed, new)
        expected |= {changed.id: changed, new.id: new}
        assert writer.status() == reader.status() == read_status(writer.where)
    for state, then in seen:
        assert list(state.slices.items()) == list(then.items()) and len(state.slices) == len(then)


def test_parking_and_resuming_structure_no_slice_at_rest(fsm_project, monkeypatch):
    filled(fsm_project, 100)
    monkeypatch.setattr(slices, "load", lambda *_: pytest.fail("a slice was structured"))
    flow = fsm.Workflow.open(fsm_project)
    assert flow.park().state == "parked"
    assert flow.resume().slices == {"backlog": 100}


def test_threads_share_a_store_and_its_views(fsm_project):
    store = filled(fsm_project, 1)

    def count_up(_):
        with store.locked() as state:
            item = state.slices["s0"]
            step = {"at": 0, "event": "edit_plan", "actor": "person", "moves": [["s0", "edit", "backlog", "backlog"]]}
            store.record(step, state.run, {"s0": replaced(item, {"revision": item.revision + 1})})
        refresh_views(store, pytest.fail)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count_up, range(60)))
    assert Store(store.where).read().slices["s0"].revision == 60
    history = (store.where.current / "slice-history.jsonl").read_text().splitlines()
    assert [json.loads(line)["seq"] for line in history] == list(range(2, 62))


def test_the_status_of_a_format_2_store_needs_no_machines(fsm_project):
    filled(fsm_project, 1)
    code = (
        "import sys; from fsm.store.location import locate; from fsm.store.status import read_status;"
        "assert read_status(locate(sys.argv[1])).step == 1;"
        "assert not {'cattrs', 'attrs', 'fsm.protocol.machines'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, fsm_project.root], check=True)


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("remove", [shutil.rmtree, lambda root: root.rename(root.with_name("moved"))])
def test_a_repository_that_is_gone_is_named_and_not_made_again(project, remove, is_linked):
    root = project.root.with_name("linked") if is_linked else project.root
    if is_linked:
        project.git("worktree", "add", "-q", str(root))
    store = filled(root, 1)
    refresh_views(store, pytest.fail)
    remove(root)
    calls = [store.read, store.read_run, store.seq, store.status, store.needs_migration, lambda: put(store)]
    calls += [store.journal.verify, store.journal.repair, lambda: list(store.journal.entries())]
    calls += [lambda: refresh_views(store, pytest.fail)]
    calls += [] if is_linked else [hold(store.where.private / "driver.lock", wait=0).__enter__]
    for call in calls:
        with pytest.raises(Gone) as caught:
            call()
        assert str(caught.value) == f"{root} is gone: it was moved or deleted. Run `fsm run` in its new place."
    assert not root.exists()
