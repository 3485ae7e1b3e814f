"""One value to stand for several, where paths meet."""

from collections.abc import Sequence
from typing import Any

from simt import ir
from simt.frontend import values
from simt.frontend.values import UNSET, Conflict, Value, same, type_of
from simt.language import promotion

type Moves = dict[ir.Register, Value]  # what one path must copy before it arrives


def merge(
    candidates: Sequence[Value], moves: Sequence[Moves], name: str, last: Value = UNSET
) -> Value:
    """Merge one candidate per path, adding to each path's moves.

    Numbers that differ get a register, tuples and frozen dataclasses merge part by part, and
    anything else must agree. At a loop's head the first path is the entry, and `last` is what the
    previous attempt found: its registers are kept where they suffice, so that attempts converge.
    """
    known = [each for each in candidates if each is not UNSET]
    if not known:
        return UNSET
    first = known[0]
    settled = all(same(first, each) for each in known[1:]) and (last is UNSET or same(last, first))
    if settled and len(known) == len(candidates):
        return first
    if all(isinstance(each, (*values.NUMBERS, ir.Buffer)) for each in known):
        carried = last if isinstance(last, ir.Register) and last is not candidates[0] else None
        merged = _merge_operands(candidates, moves, name, carried)
    elif values.parts(first) and len({(type(x), len(values.parts(x) or ())) for x in known}) == 1:
        merged = _merge_parts(candidates, moves, name, last if type(last) is type(first) else UNSET)
    else:
        merged = first if settled else UNSET
    if merged is not UNSET:
        return merged
    kinds = [x.candidates if isinstance(x, Conflict) else values.describe(x) for x in known]
    return Conflict(" or ".join(dict.fromkeys(kinds)) + " or another" * (len(set(kinds)) == 1))


def _merge_operands(
    candidates: Sequence[Value], moves: Sequence[Moves], name: str, carried: ir.Register | None
) -> Value:
    kinds = {type_of(each) for each in (*candidates, carried or UNSET) if each is not UNSET}
    pointers = any(kind.kind == "p" for kind in kinds)
    if pointers and len(kinds) > 1:
        return UNSET
    kind: Any = kinds.pop() if pointers else promotion.merged(*kinds)
    register = carried if carried and carried.type == kind else ir.Register(kind, name)
    for path, each in zip(moves, candidates, strict=True):
        if each is not UNSET or not pointers:
            path[register] = False if each is UNSET else each  # An unset number reads as zero.
    return register


def _merge_parts(
    candidates: Sequence[Value], moves: Sequence[Moves], name: str, last: Value
) -> Value:
    model = next(each for each in candidates if each is not UNSET)
    fields = values.frozen_fields(type(model)) or ("",) * len(model)
    rows = [values.parts(each) or (UNSET,) * len(fields) for each in (last, *candidates)]
    pieces = [
        merge(column, moves, name if field in ("", "base") else f"{name}_{field}", previous)
        for field, previous, *column in zip(fields, *rows, strict=False)
    ]
    if any(isinstance(piece, Conflict) for piece in pieces):
        return UNSET
    return values.assemble(type(model), pieces)
