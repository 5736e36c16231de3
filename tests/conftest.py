import os

import pytest

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_hardware(present, reason): the only skip that CI allows")


def absent_hardware(item):
    """Why the test cannot run on this machine, if so. Software is never a reason: CI installs it."""
    return next((mark.kwargs["reason"] for mark in item.iter_markers("needs_hardware") if not mark.args[0]), None)


def pytest_runtest_setup(item):
    if reason := absent_hardware(item):
        pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not absent_hardware(item):
        report.outcome, report.longrepr = "failed", f"In CI a skip is a failure. {report.longrepr[2]}"
    return report
