"""Which loops to unroll, so that local arrays can live in registers.

Registers cannot be indexed. A local array stays out of memory only if every index into it is a
constant, and so only if the loops that those indices depend on are unrolled.
"""

from simt import ir
from simt.gpu.ranges import Ranges
from simt.gpu.structure import unset_registers
from simt.ir import ops
from simt.ir.analysis import MemoryUse, dependencies, reachable

MAX_ARRAY_BYTES = 2048  # twice a thread's registers: small elements aside, more cannot fit
MAX_UNROLLED_STATEMENTS = 100_000
MAX_TRIPS = 512


def loops_to_unroll(body: ir.Body, memory: MemoryUse, ranges: Ranges) -> set[ir.For]:
    """Find the loops of a fixed length that decide an index into a local array or a tuple."""
    statements = list(ir.walk(body))
    computed = [s for s in statements if not isinstance(s, ir.Load)]
    deciding = reachable(_indices(statements, memory), dependencies(computed))
    chosen: set[ir.For] = set()

    def size(body: ir.Body) -> int:
        total = 0
        for s in body:
            inner = sum(map(size, s.bodies))
            if isinstance(s, ir.For) and s.variable in ranges.fixed and decides(s):
                span, step = ranges.of(s.variable, s), ranges.of(s.step, s)
                trips = (span.high - span.low) // max(step.low, -step.high, 1) + 1
                if trips <= MAX_TRIPS and trips * inner <= MAX_UNROLLED_STATEMENTS:
                    chosen.add(s)
                    inner *= trips
            total += 1 + inner
        return total

    def decides(loop: ir.For) -> bool:
        """An index follows the loop's variable, or a counter that the loop carries."""
        inside = list(ir.walk(loop.body))
        moved = (x for s in inside if isinstance(s, ir.Move) for x in s.writes)
        carried = set(moved).intersection(unset_registers(loop.body, ()))
        return not deciding.isdisjoint({loop.variable, *carried})

    size(body)
    return chosen


def _indices(statements: list[ir.Statement], memory: MemoryUse) -> list[ir.Operand]:
    """The operands that address a small local array, or choose an item by comparing with it."""
    found: list[ir.Operand] = []
    tests = {s.targets[0] for s in statements if isinstance(s, ir.Compute) and s.op is ops.EQ}
    for s in statements:
        if isinstance(s, ir.MemoryAccess) and is_small_local(s.address.base, memory):
            found += (s.address.base, *s.address.indices)
        elif isinstance(s, ir.Compute) and s.op is ops.SELECT and s.operands[0] in tests:
            found.append(s.operands[0])
    return found


def is_small_local(pointer: ir.Operand, memory: MemoryUse) -> bool:
    """Tell whether a pointer leads only to arrays that could be kept in registers."""
    return all(
        isinstance(x, ir.Buffer) and x.space is ir.Space.LOCAL and x.nbytes <= MAX_ARRAY_BYTES
        for x in memory.origins(pointer)
    )
