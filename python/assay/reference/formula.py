"""A reference's function, and which of its effects are its outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from assay._effects import ARGUMENT, HELD, MARKED, Invoke, Watch, as_real_array, is_number, returned_in
from assay._slots import Array, Slot
from assay._trees import Leaves, Path
from assay.frameworks import framework_of


@dataclass(frozen=True)
class Change:
    """What a call has done to one leaf of its arguments, or of what it holds."""

    path: Path
    leaf: Array
    has_changed: bool
    is_overwritten: bool
    is_new: bool


@dataclass
class Effects:
    outputs: Leaves
    """The marked ones, the returned ones, and then the state that it has updated."""
    texts: Leaves = field(default_factory=dict)
    overwritten: list[str] = field(default_factory=list)
    """The inputs that it wrote into, though they aren't marked."""
    held_changes: list[Change] = field(default_factory=list)
    before: Leaves = field(default_factory=dict)


def _any_change(change: Change) -> bool:
    return change.has_changed


@dataclass(frozen=True)
class Formula:
    invoke: Invoke
    inputs: Sequence[Slot]
    """All that it is given, which may include outputs to write into."""
    passed: Sequence[str] = ()
    """The tensors that the kernel writes into, where it isn't given them all."""
    slot_names: Mapping[Path, str] | None = None
    """By their paths among the arguments, unless they are given by name."""
    kernel_returns: int | None = None
    compares: Callable[[Change], bool] | None = _any_change
    """Which state is an output. None has it look at marked tensors alone."""
    sources: Sequence[Path] | None = None
    """The outputs' paths, once they are known."""

    def all_results(self, arguments: Mapping[str, Array]) -> Leaves:
        """All that could be an output."""
        invocation = self.invoke(arguments)
        with invocation.scope():
            leaves = {**returned_in(invocation.run()).values, **self._marked(arguments), **invocation.state()}
        return {path: as_real_array(each) for path, each in leaves.items()}

    @contextmanager
    def differentiable_results(self, arguments: Mapping[str, Array], sources: Sequence[Path]) -> Iterator[list[Array]]:
        """Without those that are missing."""
        invocation = self.invoke(arguments)
        with invocation.scope():
            leaves = {**returned_in(invocation.run()).values, **self._marked(arguments)}
            if any(path[0] in (ARGUMENT, HELD) for path in sources):
                leaves |= invocation.state()
            yield [as_real_array(leaves[path]) for path in sources if path in leaves]

    def results(self, arguments: Mapping[str, Array], sources: Sequence[Path]) -> list[Array]:
        with self.differentiable_results(arguments, sources) as results:
            return results

    def effects(self, arguments: Mapping[str, Array]) -> Effects:
        if self.sources is not None:
            return Effects(dict(zip(self.sources, self.results(arguments, self.sources), strict=False)))
        invocation, marked = self.invoke(arguments), self._marked(arguments)
        with invocation.scope():
            watch = Watch({**(invocation.state() if self.compares else {}), **marked})
            returned, texts = returned_in(invocation.run())
            state = invocation.state() if self.compares else {}
        effects = Effects(self._marked_and_returned(marked, returned, watch), texts, before=watch.before)
        if self.compares:
            self._add_state(effects, state, watch, self.compares)
        effects.outputs = {path: as_real_array(each) for path, each in effects.outputs.items()}
        return effects

    def _marked(self, arguments: Mapping[str, Array]) -> Leaves:
        return {(MARKED, slot.name): arguments[slot.name] for slot in self.inputs if slot.is_written}

    def _marked_and_returned(self, marked: Leaves, returned: Leaves, watch: Watch) -> Leaves:
        """It writes into the marked tensors that it is given, or returns their values before its other results."""
        fresh = {path: each for path, each in returned.items() if not any(each is own for own in marked.values())}
        passed: list[Path] = [(MARKED, name) for name in self.passed]
        is_all_returned = fresh and len(fresh) == len(returned)
        has_written = any(map(watch.is_overwritten, marked))
        if is_all_returned and (not has_written or self._returns_copies(marked, list(fresh.values()))):
            return returned
        others = iter(fresh.items())
        pairs = [(path, marked[path]) if path in marked else next(others, None) for path in passed or marked]
        return dict([*filter(None, pairs), *others])

    def _returns_copies(self, marked: Leaves, results: list[Array]) -> bool:
        """Of the tensors that it has also written into."""
        if self.kernel_returns is not None:
            return len(results) == max(len(self.passed), len(marked)) + self.kernel_returns
        pairs = list(zip(marked.values(), results, strict=False))
        if len(pairs) < len(marked) or any(own.shape != getattr(result, "shape", None) for own, result in pairs):
            return False
        if any(getattr(own, "is_meta", False) for own, _ in pairs):
            raise NotImplementedError("only values can tell whether it returns the state that it updates")
        return all((framework := framework_of(own)) and framework.equals(own, result) for own, result in pairs)

    def _add_state(self, effects: Effects, state: Leaves, watch: Watch, compares: Callable[[Change], bool]) -> None:
        slots = {slot.name: slot for slot in self.inputs}
        names: Mapping[Path, str] = self.slot_names or {(ARGUMENT, name): name for name in slots}
        results, seen = {id(each) for each in effects.outputs.values()}, set()
        for path, leaf in state.items():
            slot = slots.get(names.get(path, ""))
            is_declared = slot is not None and (slot.is_written or slot.is_scratch)
            is_overwritten = watch.is_overwritten(path)
            if slot and is_overwritten and not is_declared and slot.name not in effects.overwritten:
                effects.overwritten.append(slot.name)
            if is_declared or id(leaf) in seen or not (is_number(leaf) or framework_of(leaf)):
                continue
            if not is_number(leaf):
                seen.add(id(leaf))
            has_changed = is_overwritten or watch.is_replaced(path, leaf)
            change = Change(path, leaf, has_changed, is_overwritten, path not in watch.before)
            if path[0] == HELD and has_changed:
                effects.held_changes.append(change)
            is_its_result = path[0] == HELD and (is_number(leaf) or id(leaf) in results)
            if not is_its_result and compares(change):
                effects.outputs[path] = leaf
