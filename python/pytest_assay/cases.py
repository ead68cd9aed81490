"""Which tests are Assay's, and the names and reasons of their cases."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from assay import Result

_FIXTURE = "assay_check"
_MAX_NAME_BYTES = 160
RESULTS = pytest.StashKey[list["Result"]]()
"""Of a test's checks, until the report of its phase takes them."""


def uses_fixture(item: pytest.Item) -> bool:
    return _FIXTURE in getattr(item, "fixturenames", ()) or RESULTS in item.stash


def mentions_fixture(file: Path) -> bool:
    return file.is_file() and _FIXTURE.encode() in file.read_bytes()


def case_name(test_id: str, number: int) -> str:
    name = "".join(letter if letter.isprintable() else "_" for letter in test_id)
    if len(name.encode()) > _MAX_NAME_BYTES:
        name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") + hashlib.sha256(name.encode()).hexdigest()[:8]
    return name if number == 1 else f"{name}.{number}"


def reason_of(report: pytest.TestReport | pytest.CollectReport) -> str:
    told: Any = report.longrepr
    text = told[2] if isinstance(told, tuple | list) else getattr(getattr(told, "reprcrash", None), "message", told)
    return str(text).encode(errors="backslashreplace").decode()
