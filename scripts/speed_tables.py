#!/usr/bin/env python3
"""Holds the docs' speed tables and the cross-GPU comparison to the reports in results/, or rewrites them.

A table stands between `<!-- KIND ARGUMENTS -->` and `<!-- end -->`. Each KIND is a method of `Tables`.
"""

import argparse
import csv
import io
import json
import math
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

MARKED = re.compile(r"(<!-- (times|neighbours|cards|rivals|standings)\b(.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
PEER = re.compile("torch.*|cub.*|cusparse|raft.*|flashinfer|quack|liger|(warp|fast)_?rnnt.*")
NOT_MEASURED = "*No report in `results/` has these cases.*\n"

Assay = Callable[..., str]


@dataclass(frozen=True)
class Case:
    """The same on every card."""

    name: str
    op: str
    dtype: str
    params: tuple[str, ...]
    stage: str

    @classmethod
    def of(cls, case_id: str) -> "Case":
        name, op, dtype, *params, stage, _variant = case_id.split(":")
        return cls(name, op, dtype, tuple(params), stage)

    def size(self) -> str:
        shown = [param for param in self.params if param != "stable=false"]  # It only lets peers take part
        params = sorted(shown, key=lambda param: not param.startswith("shape="))
        return " ".join(param.removeprefix("shape=") for param in params)

    def title(self) -> str:
        return f"`{self.op}`" + "".join(
            f", {word}" for word in (self.dtype, self.stage) if word not in ("f32", "forward")
        )


@dataclass(frozen=True)
class Timing:
    nanoseconds: float
    gb_s: float
    gop_s: float
    share: float


def duration(nanoseconds: float) -> str:
    value, unit = (nanoseconds / 1e6, "ms") if nanoseconds >= 999_500 else (nanoseconds / 1e3, "us")
    return f"{value:#.3g}".rstrip(".") + " " + unit


class Card:
    def __init__(self, report: Path, assay: Assay) -> None:
        self.report = report
        self.name = report.stem.upper()
        self.environment = json.loads(report.read_text())["environment"]
        self.timings: dict[Case, dict[str, Timing]] = {}
        for file in filter(Path.exists, [report.parent / folder / report.name for folder in ("", "sweeps", "peers")]):
            for row in csv.DictReader(io.StringIO(assay("export", str(file), "--format", "csv"))):
                if row["median_ns"]:
                    numbers = (float(row[key]) for key in ("median_ns", "gb_s", "gop_s", "share_of_ceiling"))
                    self.timings.setdefault(Case.of(row["id"]), {})[row["variant"]] = Timing(*numbers)

    def cases(self, pattern: str) -> list[Case]:
        return [case for case in self.timings if re.fullmatch(pattern, case.name)]

    def tuned(self, case: Case) -> Timing:
        return self.timings[case]["tuned"]

    def ratios(self, case: Case) -> dict[str, float]:
        """Every other variant's time, over `tuned`'s."""
        ours = self.tuned(case).nanoseconds
        return {name: timing.nanoseconds / ours for name, timing in self.timings[case].items() if name != "tuned"}

    def strongest(self, case: Case, *, of_peers: bool) -> tuple[float, str]:
        """The ratio and name of the fastest peer, or else of the fastest of our other variants."""
        rivals = [(ratio, name) for name, ratio in self.ratios(case).items() if bool(PEER.fullmatch(name)) == of_peers]
        return min(rivals, default=(math.inf, ""))


class Tables:
    def __init__(self, cards: list[Card]) -> None:
        self.all = cards
        self.names = [card.name for card in cards]

    def cases(self, pattern: str) -> list[Case]:
        return self.all[0].cases(pattern)

    def by_op(self, pattern: str) -> dict[str, list[Case]]:
        cases = self.cases(pattern)
        return {case.op: [each for each in cases if each.op == case.op] for case in cases}

    def times(self, pattern: str, *peers: str) -> Iterator[list[str]]:
        """`tuned` with its share of the ceiling, and other variants, for the experiments whose name matches."""
        yield ["Op", "Size", *self.names, *(f"`{peer}`, {'; '.join(self.names)}" for peer in peers)]
        for case in self.cases(pattern):
            tuned = [f"{duration(card.tuned(case).nanoseconds)} ({card.tuned(case).share:.0%})" for card in self.all]
            timings = [card.timings[case] for card in self.all]
            others = ["; ".join(duration(each[peer].nanoseconds) for each in timings if peer in each) for peer in peers]
            yield [case.title(), case.size(), *tuned, *others]

    def neighbours(self, pattern: str) -> Iterator[list[str]]:
        """For each experiment X, the case of near-X that is slowest for its bytes, or its operations if it has any."""

        def slowdown(card: Card, target: Case, near: Case) -> float:
            ours, theirs = card.tuned(target), card.tuned(near)
            return ours.gop_s / theirs.gop_s if ours.gop_s > 0 else ours.gb_s / theirs.gb_s

        yield ["Experiment", "Slowest neighbour", *self.names]
        for name in dict.fromkeys(case.name for case in self.cases(pattern)):
            (target,) = self.cases(name.removeprefix("near-"))
            ratios = {near: [slowdown(card, target, near) for card in self.all] for near in self.cases(name)}
            slowest = max(ratios, key=lambda near: max(ratios[near]))
            yield [target.name, slowest.size(), *(f"{ratio:.2f}x" for ratio in ratios[slowest])]

    def rivals(self, pattern: str) -> Iterator[list[str]]:
        """On the first card, `tuned` beside the fastest peer of the same run."""
        card = self.all[0]
        yield ["Op", "Size", f"Ours, {card.name}", "Strongest peer", "Its time", "Ratio"]
        for case in self.cases(pattern):
            ours, (ratio, peer) = card.tuned(case).nanoseconds, card.strongest(case, of_peers=True)
            if peer:
                yield [case.title(), case.size(), duration(ours), f"`{peer}`", duration(ours * ratio), f"{ratio:.2f}x"]

    def standings(self, pattern: str) -> Iterator[list[str]]:
        """On the first card, how often `tuned` leads in each op, and where it does worst."""
        card = self.all[0]

        def worst(cases: list[Case], *, of_peers: bool) -> str:
            case = min(cases, key=lambda case: card.strongest(case, of_peers=of_peers))
            ratio, name = card.strongest(case, of_peers=of_peers)
            return f"{ratio:.2f}x: `{name}`, {case.dtype} {case.size()}" if name else ""

        yield ["Op", "Shapes", "Fastest, or within 3%", "Least ratio to a peer", "To another of our variants"]
        for op, cases in self.by_op(pattern).items():
            leads = sum(1.03 * min(card.ratios(case).values(), default=1) >= 1 for case in cases)
            yield [f"`{op}`", str(len(cases)), str(leads), worst(cases, of_peers=True), worst(cases, of_peers=False)]

    def cards(self) -> Iterator[list[str]]:
        facts: dict[str, Callable[[Card], str]] = {
            "Card": lambda card: card.environment["device"]["name"],
            "Driver; toolkit": lambda card: "{driver}; {toolkit}".format(**card.environment["device"]),
            "Revision": lambda card: card.environment["software"]["revision"],
            "Copy, read plus written": lambda card: f"{card.environment['ceilings']['copy_gb_s']:,.0f} GB/s",
            "f32": lambda card: f"{card.environment['ceilings']['f32_gop_s'] / 1e3:,.1f} T operations/s",
            "1-bit `wgmma`": lambda card: f"{card.environment['ceilings']['binary_gop_s'] / 1e3:,.0f} T operations/s",
        }
        yield ["", *self.names]
        yield from ([title, *map(fact, self.all)] for title, fact in facts.items())


def markdown(rows: Iterable[list[str]]) -> str:
    titles, *body = (f"| {' | '.join(row)} |\n" for row in rows)
    return "".join([titles, "|---" * titles.count(" |") + "|\n", *body])


def experiment_names(root: Path) -> list[str]:
    """By a pattern, since configs may hold comments."""
    configs = root.glob("configs/perf/*.json")
    return [name for config in configs for name in re.findall(r'"name": "([^"]+)"', config.read_text())]


def table(cards: list[Card], experiments: list[str], kind: str, *arguments: str) -> str:
    """Of the cards that ran the experiments which the first argument matches."""
    if arguments:
        pattern = arguments[0]
        if not any(re.fullmatch(pattern, name) for name in experiments):
            sys.exit(f"no experiment in configs/perf matches the table: {kind} {pattern}")
        cards = [card for card in cards if card.cases(pattern)]
    return markdown(getattr(Tables(cards), kind)(*arguments)) if cards else NOT_MEASURED


def wanted_files(root: Path, assay: Assay) -> Iterator[tuple[Path, str]]:
    results, experiments = root / "results", experiment_names(root)
    cards = [Card(report, assay) for report in sorted(results.glob("*.json"))]

    def filled(marked: re.Match[str]) -> str:
        start, kind, arguments, end = marked.groups()
        return "".join([start, table(cards, experiments, kind, *arguments.split()), end])

    for page in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
        yield page, MARKED.sub(filled, page.read_text())
    if len(cards) > 1:
        reports = [card.report.name for card in cards]
        yield results / "comparison.txt", assay("compare", *reports, "--across-devices")
        yield results / "comparison.html", assay("export", *reports, "--format", "html")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assay", type=Path, help="the program")
    parser.add_argument("--fix", action="store_true", help="rewrite what is stale")
    parser.add_argument("--root", type=Path, default=Path(__file__).parent.parent, help="the source tree")
    args = parser.parse_args()
    root = args.root.resolve()

    def assay(*arguments: str) -> str:
        done = subprocess.run([args.assay.resolve(), *arguments], cwd=root / "results", capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(
                f"{done.stdout}{done.stderr}in results/, `assay {' '.join(arguments)}` exits with {done.returncode}"
            )
        return done.stdout

    stale = [(file, text) for file, text in wanted_files(root, assay) if not file.exists() or file.read_text() != text]
    for file, text in stale:
        if args.fix:
            file.write_text(text)
        else:
            print(f"{file.relative_to(root)} disagrees with results/; ./dev lint --fix rewrites it", file=sys.stderr)
    return int(bool(stale) and not args.fix)


if __name__ == "__main__":
    sys.exit(main())
