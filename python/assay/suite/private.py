"""The two parts of pytest without a public name that running a test elsewhere needs."""

from pathlib import Path

import pytest


def tear_down_for(session: pytest.Session, following: pytest.Item | None) -> None:
    """Ends the fixtures that this test doesn't share."""
    session._setupstate.teardown_exact(following)


def new_temporary_folder(config: pytest.Config) -> Path:
    factory: pytest.TempPathFactory = vars(config)["_tmp_path_factory"]
    return factory.mktemp("assay-worker")
