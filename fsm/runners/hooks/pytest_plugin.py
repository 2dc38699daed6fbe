"""Records pytest's results, under the names that its JUnit report would give, and applies the selection."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from .record import Record, Terms, begin, describe

Hook = TypeVar("Hook", bound="Callable[..., Any]")
NO_TESTS_COLLECTED = 5


def attach(config_module: Any) -> None:
    get_config = config_module.get_config

    def with_plugin(*args: Any, **kwargs: Any) -> Any:
        _drop_fallback()
        config = get_config(*args, **kwargs)
        record = begin("FSM_RECORD_PYTEST")
        if record:
            recorder = Recorder(record, config)
            config.pluginmanager.register(recorder, "fsm-recorder")
            config.add_cleanup(recorder.close)
        config.pluginmanager.register(Observer(record.terms if record else None), "fsm-observer")
        return config

    config_module.get_config = with_plugin


def _drop_fallback() -> None:
    fallback = os.environ.pop("FSM_PYTEST_FALLBACK", "")
    if fallback:
        rest = os.environ.pop("PYTEST_ADDOPTS", "").replace(fallback, "").strip()
        if rest:
            os.environ["PYTEST_ADDOPTS"] = rest


def hook(**options: bool) -> Callable[[Hook], Hook]:
    """pytest itself is only half imported when this module is."""
    from pluggy import HookimplMarker

    marker: Any = HookimplMarker("pytest")
    mark: Callable[[Hook], Hook] = marker(**options)
    return mark


class Observer:
    """Works where the tests run, which under xdist is a worker. What it adds to a report travels with it."""

    def __init__(self, terms: Terms | None) -> None:
        self._terms = terms
        self._places: dict[str, dict[str, str]] = {}

    def pytest_configure(self, config: Any) -> None:
        folder = getattr(config, "workerinput", {}).get("fsm")
        if folder:
            self._terms = Terms(folder)
        if self._terms:
            config.option.continue_on_collection_errors = True
            config.option.maxfail = 0  # or with -x, a known failure would hide all that follows it
            if self._terms.narrows and hasattr(config, "stash"):  # since pytest 7, as is the hook's argument
                config.pluginmanager.register(Pruner(self._terms), "fsm-pruner")

    @hook(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self._terms and not report.passed:
            report.fsm = {"path": self._terms.relative(_file_of(collector))}
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            if raised and report.failed:
                report.fsm.update(_load_failure(raised.value, self._terms))

    @hook(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        yield
        if self._terms:
            # Noted now: while a test runs, the file system may be a fake.
            paths = {file: self._terms.relative(file) for file in {_file_of(item) for item in items}}
            selected = {file for file, path in paths.items() if self._terms.selects(path)}
            items[:] = [item for item in items if _file_of(item) in selected]
            self._places = {item.nodeid: {"path": paths[_file_of(item)], "title": _title(item)} for item in items}

    @hook(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self._terms:
            report.fsm = dict(self._places.get(item.nodeid, {}))
            if call.excinfo:
                raised = call.excinfo.value
                raised = getattr(raised, "exc_info", (None, raised))[1]  # doctest wraps it
                report.fsm.update(error=type(raised).__name__, message=describe(raised))


class Pruner:
    """Saves loading the files that are not selected."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms

    @hook(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        return None if self._terms.leads_to_selection(self._terms.relative(collection_path)) else True


class Recorder:
    def __init__(self, record: Record, config: Any) -> None:
        self._record, self._config = record, config
        self._running: dict[tuple[str, object], dict[str, str]] = {}
        self._uncollected: set[str] = set()
        self._session: Any = None
        self._cut_short = False

    def close(self) -> None:
        self._record.close(finished=not self._cut_short)

    @hook(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        raised = (yield).excinfo
        if not raised:
            return
        if raised[0].__name__ != "ConftestImportFailure" or type(raised[1].__cause__).__name__ == "Exit":
            self._cut_short = raised[0].__name__ != "UsageError"
            return
        failure = _load_failure(raised[1], self._record.terms)
        self._record.case("::" + failure["path"].replace("/", "."), "unloaded", **failure)

    @hook(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["fsm"] = self._record.terms.folder

    @hook(hookwrapper=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, None]:
        raised = (yield).excinfo
        if raised and raised[0].__name__ != "UsageError":
            self._cut_short = True

    @hook(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        self._session = session

    def pytest_collectreport(self, report: Any) -> None:
        facts = {"path": "", "message": _reason(report), **getattr(report, "fsm", {})}
        if report.passed or report.nodeid in self._uncollected:  # with doctests, a module is collected twice
            return
        self._uncollected.add(report.nodeid)
        if self._record.terms.leads_to_selection(facts["path"]):
            self._record.case(self._name(report.nodeid), "unloaded" if report.failed else "skipped", **facts)

    def pytest_runtest_logreport(self, report: Any) -> None:
        """A test reports its set-up, each subtest, itself and its teardown, and all that again for a rerun."""
        key = (report.nodeid, getattr(report, "node", None))
        facts = getattr(report, "fsm", None) or self._place(report.nodeid)
        if report.when == "setup" or key not in self._running:
            self._running[key] = {"ending": "", "path": facts.get("path", ""), "title": facts.get("title", "")}
        test = self._running[key]
        is_subtest = hasattr(report, "context")
        if report.outcome == "rerun":
            test["ending"] = "rerun"
        elif test["ending"] in ("failed", "rerun"):
            pass
        elif report.failed:
            test.update(ending="failed", error=facts.get("error", ""), message=facts.get("message") or _reason(report))
        elif not is_subtest and (report.skipped or hasattr(report, "wasxfail")):
            test.update(ending="skipped", message=_reason(report))
        elif not is_subtest and report.when == "call":
            test["ending"] = "passed"
        if report.when not in ("setup", "call"):  # the teardown, or a worker's crash
            del self._running[key]
            if test["ending"] not in ("", "rerun"):
                self._record.case(self._name(report.nodeid), **test)

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        stopped_at_failure = excinfo.typename == "Interrupted" and self._session and self._session.testsfailed
        self._cut_short = self._cut_short or not stopped_at_failure

    def pytest_internalerror(self) -> None:
        self._cut_short = True

    @hook(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self._record.terms.narrows and session.exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0

    def _name(self, nodeid: str) -> str:
        address, bracket, parameters = nodeid.partition("[")
        file, *inner = address.split("::")
        *owners, last = [re.sub(r"\.py$", "", file.replace("/", ".")), *inner]
        prefix = getattr(self._config.option, "junitprefix", None)
        return ".".join([prefix, *owners] if prefix else owners) + "::" + last + bracket + parameters

    def _place(self, nodeid: str) -> dict[str, str]:
        """For a report that no test made, as when a worker crashed."""
        file, *inner = nodeid.partition("[")[0].split("::")
        path = self._record.terms.relative(os.path.join(str(self._config.rootpath), file))
        return {"path": path, "title": inner[-1] if inner else ""}


def _file_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _title(item: Any) -> str:
    name: str = getattr(item, "originalname", None) or item.name.partition("[")[0]
    return name.rpartition(".")[2] if hasattr(item, "dtest") and _file_of(item).endswith(".py") else name


def _reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return str(report.wasxfail) or "expected to fail"
    return str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr or "")


def _load_failure(error: BaseException, terms: Terms) -> dict[str, str]:
    """pytest wraps the project's exception in its own."""
    facts = {}
    while type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        conftest = getattr(error, "path", None)
        if conftest:
            facts["path"] = terms.relative(os.path.dirname(str(conftest)))
        cause = error.__cause__ or error.__context__
        if cause is None:
            break
        error = cause
    return {**facts, "error": type(error).__name__, "message": describe(error)}
