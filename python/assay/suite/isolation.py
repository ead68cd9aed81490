"""Has a worker run the tests that use the fixture, and tells pytest what became of them."""

import itertools
from collections.abc import Iterable

import pytest

from assay.suite.messages import Run
from assay.suite.private import tear_down_for
from assay.suite.workers import Checkout, Event, WorkerLost, Workers


def followers(tests: Iterable[str]) -> dict[str, str]:
    return dict(itertools.pairwise(tests))


def replay(item: pytest.Item, following: pytest.Item | None, events: Iterable[Event]) -> None:
    """As if the test ran here."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for event in events:
        if isinstance(event, pytest.TestReport):
            if event.when == "teardown":
                # The tests that run here have left their fixtures set up for this one.
                ending = pytest.CallInfo.from_call(lambda: tear_down_for(item.session, following), "teardown")
                event = pytest.TestReport.from_item_and_call(item, ending) if ending.excinfo else event
            item.ihook.pytest_runtest_logreport(report=event)
        else:
            told = {"warning_message": event, "when": "runtest", "nodeid": item.nodeid, "location": None}
            item.ihook.pytest_warning_recorded.call_historic(kwargs=told)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


class Isolation:
    is_fine = True

    def __init__(self, config: pytest.Config, checkout: Checkout) -> None:
        self.workers = Workers(config, checkout)
        self.workers.start()
        self.following: dict[str, str] = {}
        self.is_possible = True

    def begin(self, items: list[pytest.Item]) -> None:
        self.following = followers(item.nodeid for item in items)

    def events_of(self, item: pytest.Item) -> Iterable[Event] | None:
        """None if it must run here, as one whose id differs in each process."""
        try:
            is_known = self.is_possible and item.nodeid in self.workers.collected().tests
        except WorkerLost:  # The suite can't be collected twice at once
            is_known = self.is_possible = False
        return self.workers.run(item, Run(item.nodeid, self.following.get(item.nodeid))) if is_known else None

    def summary(self) -> list[str]:
        return []

    def close(self) -> None:
        self.workers.close()
