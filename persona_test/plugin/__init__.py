"""The pytest plugin's entry. It runs in every pytest run, so it imports the rest only when a run needs it."""

import sys
from collections.abc import Generator
from typing import Any

import pytest

from persona_test.core import hooks
from persona_test.plugin import _options
from persona_test.plugin._marks import DECLARED_GATES, PAYLOAD_ATTRIBUTE, RECORDER, SPEC_ATTRIBUTE
from persona_test.plugin._start import started

__all__: list[str] = []


def pytest_addoption(parser: pytest.Parser) -> None:
    _options.add_options(parser)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    try:
        return (yield)
    except BaseException:
        from persona_test.plugin._missing_gates import withdraw_last_record

        withdraw_last_record(early_config, early_config.known_args_namespace)
        raise


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    status: int = pytest.ExitCode.USAGE_ERROR
    try:
        status = yield
        return status
    finally:
        watcher: Any = config.pluginmanager.get_plugin("persona-test-watcher")
        died = status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) or getattr(watcher, "broke", False)
        has_record = getattr(config.pluginmanager.get_plugin(RECORDER), "has_record", False)
        if died and not hasattr(config, "workerinput") and not has_record:
            from persona_test.plugin._missing_gates import withdraw_last_record

            withdraw_last_record(config, config.option)


def pytest_configure(config: pytest.Config) -> None:
    from persona_test.plugin import _fixtures

    config.addinivalue_line("markers", "persona_check: set by @dimension on every check")
    _fixtures.register_as_defaults(config.pluginmanager, _fixtures)
    config.pluginmanager.register(_Watcher(config), "persona-test-watcher")


class _Watcher:
    """Initialises the run on the first persona option or check."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.session: pytest.Session | None = None
        # Something could not be collected.
        self.broke = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session
        if _options.asked_for(self._config):
            started(self._config)

    @pytest.hookimpl(trylast=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        compares = len(self._config.getoption("persona_model") or self._config.getini("persona_model")) > 1
        if hasattr(metafunc.function, SPEC_ATTRIBUTE) or (compares and "model" in metafunc.fixturenames):
            started(self._config).collection.parametrize(metafunc)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, pytest.CollectReport]:
        report: pytest.CollectReport = yield
        if report.skipped and isinstance(collector, pytest.Module | pytest.Directory):
            from persona_test.plugin._missing_gates import holds_checks

            if holds_checks(collector.path):
                started(self._config).collection.skipped_modules.append(collector.nodeid)
        return report

    def pytest_pycollect_makeitem(self, collector: pytest.Module | pytest.Class, name: str, obj: Any) -> None:
        if name == DECLARED_GATES:
            from persona_test.plugin._missing_gates import refuse_uncollected

            refuse_uncollected(collector, obj)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.broke |= report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: pytest.CollectReport) -> None:
        errors = sys.modules.get("persona_test.core.errors")
        if errors and call.when == "collect" and call.excinfo and call.excinfo.errisinstance(errors.PersonaTestError):
            report.longrepr = str(call.excinfo.value)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, Any, None]:
        yield
        if hasattr(report, PAYLOAD_ATTRIBUTE) and not hasattr(self._config, "workerinput"):
            started(self._config)
            recorder: Any = self._config.pluginmanager.get_plugin(RECORDER)
            recorder.receive(vars(report).pop(PAYLOAD_ATTRIBUTE))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, Any, Any]:
        result = yield
        recorder: Any = self._config.pluginmanager.get_plugin(RECORDER)
        if recorder:
            recorder.gate_the_run()
        return result
