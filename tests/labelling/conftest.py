"""Serving the labelling page to the one browser of a module's tests."""

import queue
import threading
from contextlib import ExitStack

import pytest
import uvicorn

import fedgauge


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 1280, "height": 900})


@pytest.fixture
def label(tab, tmp_path, monkeypatch):
    """Run `fedgauge.label` on sheet.csv, in place of any earlier run, and open its page."""
    started = queue.Queue()

    class Stoppable(uvicorn.Server):
        def run(self, sockets):
            started.put(self)
            super().run(sockets)

    monkeypatch.setattr(uvicorn, "Server", Stoppable)
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))

    def run(*sources, browser=False, **options):
        running.close()
        address = []

        def serve():
            try:
                output = tmp_path / "sheet.csv"
                fedgauge.label(
                    *sources, output=output, browser=browser, announce=address.append, **options
                )
            except Exception as error:
                started.put(error)

        threading.Thread(target=serve, daemon=True).start()
        server = started.get(timeout=120)
        if isinstance(server, Exception):
            raise server
        running.callback(setattr, server, "should_exit", True)
        tab.goto(address[0])
        tab.locator("progress[max]").wait_for()
        return tab

    with ExitStack() as running:
        yield run
    assert not faults
