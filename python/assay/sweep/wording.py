"""What a sweep tells its user."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from assay.check.arguments import Arguments
from assay.sweep.changes import Case, Change, text_of

_BLAMED_FIRST = ("data", "repeated", "spare_rows", "strides", "upstream", "length")


def coverage_text(changes: Collection[Change]) -> str:
    lengths: dict[str, list[int]] = {}
    for change in sorted(changes, key=str):
        if change.aspect == "length":
            lengths.setdefault(change.subject, []).append(int(change.value))
    spans = [
        f"{name} from {min(each):,} to {max(each):,}" if len(each) > 1 else f"{name} at {each[0]:,}"
        for name, each in lengths.items()
    ]
    kinds = {each.kind for each in changes if each.aspect != "length"}
    return ", ".join([*spans, *sorted("each configuration" if each == "configuration" else each for each in kinds)])


def blamed_kind(needed: Case, proven: Collection[Change]) -> str:
    """Of the changes without which a case doesn't fail, the one that its user is likeliest to rule out."""
    blamed = [each for each in needed if each.aspect in _BLAMED_FIRST]
    blamed.sort(key=lambda each: int(each.value) if each.is_extreme else 0)  # A packed axis only follows its parts
    blamed.sort(key=lambda each: (_BLAMED_FIRST.index(each.aspect), not each.is_extreme, each in proven))
    return blamed[0].kind if blamed else ""


def advice_for(case: Case, kind: str, configurations: Mapping[str, Sequence[Any]], has_lost_device: bool) -> str:
    sentences = [f"In the edge case {text_of(case)}"]
    for change in case:
        if change.aspect == "configuration" and (known := configurations.get(change.subject, ())[int(change.value) :]):
            sentences.append(f"The autotuner may pick that configuration of {change.subject}: {known[0]}")
    if kind:
        sentences.append(f'If such inputs never occur, say never="{kind}"')
    if has_lost_device:
        sentences.append("This process can't use its GPU any more")
    return ". ".join(sentences)


def reproduction(arguments: Arguments, options: Mapping[str, Any], case: Case, has_inputs: bool) -> str:
    positional = ["inputs"] if has_inputs else arguments.positional_names
    keywords = [] if has_inputs else [f"{name}={name}" for name in arguments.keywords]
    settings = [f"{name}={value!r}" for name, value in {**options, "edges": text_of(case)}.items()]
    return (
        f"result = assay.check(kernel, reference, {', '.join([*positional, *keywords, *settings])})\n"
        "args, kwargs = result.edge_arguments  # To call the kernel yourself"
    )
