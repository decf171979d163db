"""Runs the tests in a PID namespace of their own, and cleans up after each."""

import os

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


def pytest_configure():
    harness.isolate()


@pytest.fixture(autouse=True, scope="module")
def module_processes():
    with harness.cleanup():
        yield


@pytest.fixture(autouse=True)
def test_processes():
    with harness.cleanup():
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing runtime is a skip. CI has everything, so there every skip is a failure."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(harness.Missing):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], str(call.excinfo.value))
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which CI does not allow: {call.excinfo.value}"
