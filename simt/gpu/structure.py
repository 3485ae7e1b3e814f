"""Control flow as Python can write it: `break` leaves only the innermost loop.

The IR can leave any enclosing region, which is how an inlined function returns early. Mostly the
code after such a jump can move into the other arm of its `if`. Otherwise a flag records the jump.

    block:                      if a:
      if a: x = 1; break   ->       x = 1
      x = 2                     else:
                                    x = 2
"""

from dataclasses import replace

import numpy as np

from simt import ir
from simt.ir import ops
from simt.ir.types import boolean

MAX_SUNK_DEPTH = 12  # Python refuses deep indentation, and flags need none.
JUMPS = (ir.Break, ir.Continue, ir.Exit)


def restructure(body: ir.Body) -> ir.Body:
    """Copy a body, so that it has no `Block` or `Step` and each `Break` is a `break`."""
    result: ir.Body = []
    for s in body:
        match s:
            case ir.If():
                then, otherwise = (restructure(arm) for arm in s.bodies)
                result.append(replace(s, then=then, otherwise=otherwise))
            case ir.Block():
                exits = _Exits(s)
                inner = exits.from_block(restructure(s.body), last=True, depth=0)
                result += exits.setup() + inner
            case ir.Loop() | ir.For():
                exits = _Exits(s)
                inner = exits.from_loop(restructure(s.body), flagged=False)
                result += [*exits.setup(), replace(s, body=inner)]
            case ir.Fused():
                result.append(replace(s, body=[]))  # The body is only the simulator's.
            case ir.Step():
                pass
            case _:
                result.append(replace(s) if isinstance(s, ir.Move) else s)  # Moves get pruned.
        if always_jumps(result):
            break
    return result


def always_jumps(body: ir.Body) -> bool:
    """Tell whether no path reaches the end of a restructured body."""
    last = body[-1] if body else None
    return all(map(always_jumps, last.bodies)) if isinstance(last, ir.If) else type(last) in JUMPS


class _Exits:
    """Rewrites the breaks out of one region."""

    def __init__(self, region: ir.Region) -> None:
        self.region = region
        self.flag: ir.Register | None = None

    def setup(self) -> ir.Body:
        return [self.set_flag(self.region.location, False)] if self.flag else []

    def set_flag(self, at: ir.Location, value: bool) -> ir.Move:
        self.flag = self.flag or ir.Register(boolean, "done")
        return ir.Move(at, (self.flag,), (ir.Constant(boolean, np.bool_(value)),))

    def leaves(self, statement: ir.Statement) -> bool:
        return any(type(s) is ir.Break and s.region is self.region for s in ir.walk([statement]))

    def from_loop(self, body: ir.Body, flagged: bool) -> ir.Body:
        """Leave a loop's body by a plain `break`, which sets the flag if later code will ask."""
        result: ir.Body = []
        for s in body:
            at = s.location
            plain = ir.Break(at, ir.Loop(at, []))
            if not self.leaves(s):
                result.append(s)
            elif isinstance(s, ir.If):
                result.append(
                    ir.If(at, s.condition, *(self.from_loop(b, flagged) for b in s.bodies))
                )
            elif isinstance(s, ir.Region):
                result.append(replace(s, body=self.from_loop(s.body, flagged=True)))
                assert self.flag
                result.append(ir.If(at, self.flag, [plain], []))
            else:
                result += [self.set_flag(at, True), plain] if flagged else [plain]
        return result

    def from_block(self, body: ir.Body, last: bool, depth: int) -> ir.Body:
        """Skip what follows each break. `last` says that the block ends where this body does."""
        result: ir.Body = []
        stretch = result  # the statements since the last one that may have left
        for place, s in enumerate(body, 1):
            if not self.leaves(s):
                stretch.append(s)
                continue
            at, rest = s.location, body[place:]
            if isinstance(s, ir.If) and depth < MAX_SUNK_DEPTH and any(map(always_jumps, s.bodies)):
                s = ir.If(at, s.condition, *(b if always_jumps(b) else b + rest for b in s.bodies))
                rest = []
            ends = last and not rest
            if isinstance(s, ir.If):
                arms = (self.from_block(arm, ends, depth + 1) for arm in s.bodies)
                stretch.append(ir.If(at, s.condition, *arms))
            elif isinstance(s, ir.Region):
                stretch.append(replace(s, body=self.from_loop(s.body, flagged=not ends)))
            elif not last:
                stretch.append(self.set_flag(at, True))
            if not rest or isinstance(s, ir.Break):
                break
            assert self.flag
            stretch, running = [], ir.Register(boolean)
            result.append(ir.Compute(at, (running,), (self.flag,), ops.NOT))
            result.append(ir.If(at, running, stretch, []))
        return result


def unset_registers(body: ir.Body, given: tuple[ir.Register, ...]) -> list[ir.Register]:
    """Find the registers that some path through a restructured body reads before setting."""
    found: dict[ir.Register, None] = {}

    def follow(body: ir.Body, known: set[ir.Register], breaks: list[set[ir.Register]]) -> None:
        for s in body:
            found.update(
                (x, None) for x in s.reads if isinstance(x, ir.Register) and x not in known
            )
            ends: list[set[ir.Register]] = []
            if isinstance(s, ir.If):
                for arm in s.bodies:
                    follow(arm, end := set(known), breaks)
                    ends += [] if always_jumps(arm) else [end]
            elif isinstance(s, ir.Region):
                follow(s.body, known.union(s.writes), ends if isinstance(s, ir.Loop) else [])
            elif isinstance(s, ir.Break):
                breaks.append(set(known))
            else:
                known.update(s.writes)
            known.update(set.intersection(*ends) if ends else ())

    follow(body, {*given, *ir.SPECIAL_REGISTERS}, [])
    return list(found)
