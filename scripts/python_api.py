"""Prints docs/python-api.md, from the package's signatures and docstrings."""

import importlib
import inspect
import re
from collections.abc import Callable, Iterator

MODULES = ("assay", "assay.judge", "assay.torch", "assay.minhash")


def signature_of(function: Callable[..., object]) -> str:
    """Without annotations, which an editor shows better than a page does."""
    signature = inspect.signature(function)
    given = (each for each in signature.parameters.values() if each.name != "self")
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in given]))


def as_markdown(docstring: str) -> str:
    text, _, arguments = docstring.partition("\nArgs:\n")
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", arguments, re.MULTILINE)
    return "\n".join([text, *(f"- `{name}`: {' '.join(meaning.split())}" for name, meaning in entries)]).strip()


def members_of(owner: type) -> Iterator[str]:
    """Those that have a docstring. The others are not for users."""
    for name, member in inspect.getmembers(owner):
        is_own = isinstance(member, property) or inspect.isfunction(member)
        if is_own and not name.startswith("_") and (docstring := inspect.getdoc(member)):
            call = signature_of(member) if inspect.isfunction(member) else ""
            yield f"- `.{name}{call}`: {' '.join(docstring.split())}"


def section_of(name: str, value: object) -> Iterator[str]:
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return
    is_made_by_users = inspect.isfunction(value) or name.endswith(("Grader", "Hasher"))
    yield f"### `{name}`"
    if is_made_by_users:
        yield f"`{name}{signature_of(value)}`"
    yield as_markdown(inspect.getdoc(value) or "")
    if inspect.isclass(value) and not name.endswith("RayGrader"):  # It has Grader's
        yield "\n".join(members_of(value))


def main() -> None:
    parts = ["# Python API", "`./dev lint --fix` writes this page from the docstrings, which `help()` shows too."]
    for module in map(importlib.import_module, MODULES):
        parts.append(f"## `{module.__name__}`")
        for name in sorted(module.__all__, key=lambda each: (each[0].isupper(), each)):
            parts += section_of(name, getattr(module, name))
    print("\n\n".join(filter(None, parts)))


if __name__ == "__main__":
    main()
