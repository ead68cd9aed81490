"""What pytest loads in every suite once Assay is installed. So it must do no harm under any version of pytest."""

import pytest

OLDEST_PYTEST = (7, 4)

if getattr(pytest, "version_tuple", ()) >= OLDEST_PYTEST:
    from pytest_assay.plugin import *  # noqa: F403
else:

    @pytest.fixture
    def assay_check() -> None:
        pytest.fail(f"assay_check needs pytest 7.4 or later, but this is {pytest.__version__}", pytrace=False)
