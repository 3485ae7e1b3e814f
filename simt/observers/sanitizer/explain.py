"""A race as a short lesson: who did what, why nothing orders it, and what would."""

from pathlib import Path
from typing import NamedTuple

from simt import ir
from simt.errors import Finding
from simt.observers.sanitizer.report import line_of, name_array
from simt.observers.sanitizer.survey import Survey
from simt.sim.batch import Batch
from simt.sim.events import VERBS, Access

NOUNS: dict[type, str] = {ir.Load: "read", ir.Store: "write", ir.Atomic: "atomic update"}
RANDOM_NUMBERS = str(Path("simt", "cuda", "random.py"))
ACROSS_BLOCKS = (
    "syncthreads() orders only one block. Write to a second array, split the kernel into two "
    "launches, or call cuda.cg.this_grid().sync()."
)


class Race(NamedTuple):
    """An access, and an earlier one that it is not ordered after. Threads are the grid's."""

    batch: Batch
    survey: Survey
    earlier: ir.MemoryAccess
    access: Access
    earlier_thread: int
    thread: int


def explain_race(race: Race) -> Finding:
    """Tell of a race between two accesses."""
    earlier, later = race.earlier, race.access.node
    places = [divmod(thread, race.batch.threads) for thread in (race.earlier_thread, race.thread)]
    one_block = places[0][0] == places[1][0]
    explanation = _explanation(earlier, later, one_block)
    one_warp = len({(block, thread // ir.WARP_SIZE) for block, thread in places}) == 1
    if one_warp and earlier is not later and line_of(earlier) == line_of(later):
        explanation += " Even the lanes of one warp need not run in step."
    return _finding(race, VERBS[type(earlier)], explanation, _hint(race, one_block))


def explain_copy(race: Race) -> Finding:
    """Tell of an access to the destination of an asynchronous copy."""
    return _finding(
        race,
        "starts a copy to",
        "No wait has covered the copy yet, so it may land at any time.",
        "call commit_copies() and then wait_copies(n), where n counts only the groups that were "
        "committed after this one. Other threads then need a syncthreads() as well.",
    )


def _finding(race: Race, verb: str, explanation: str, hint: str) -> Finding:
    batch, _, earlier, access, *threads = race
    simulation, later = batch.simulation, access.node
    lane = race.thread - batch.first_block * batch.threads
    element = access.element(access.lanes.where(access.lanes.table.id == lane))
    actions = f"{verb} {element}", f"{VERBS[type(later)]} it"
    name = access.window.name if later.address.shape is None else later.address.name
    if earlier.address.name != name and earlier.address.shape is not None:
        actions = (
            f"{verb} an element of `{earlier.address.name}`",
            f"{VERBS[type(later)]} {element}, the same memory",
        )
    parties = tuple(
        simulation.party(node.location, *divmod(thread, batch.threads), action)
        for node, thread, action in zip((earlier, later), threads, actions, strict=True)
    )
    summary = f"race on {name_array(access)} in {simulation.launch.kernel.name}"
    return Finding("race", summary, parties, explanation, hint)


def _explanation(earlier: ir.MemoryAccess, later: ir.MemoryAccess, one_block: bool) -> str:
    cause = "No barrier lies between the two" if one_block else "Blocks run in any order"
    if type(earlier) is type(later):
        return f"{cause}, so either value may be the one that stays."
    return f"{cause}, so the {NOUNS[type(later)]} may come first."


def _hint(race: Race, one_block: bool) -> str:
    """Guess at the mistake, trying the most particular signs first."""
    survey, earlier, later = race.survey, race.earlier, race.access.node
    (file, first), (other_file, second) = line_of(earlier), line_of(later)
    one_line, shared = (
        line_of(earlier) == line_of(later),
        race.access.storage.space is ir.Space.SHARED,
    )
    origins = race.batch.simulation.launch.memory.origins
    if origins(earlier.address.base).isdisjoint(origins(later.address.base)):
        if shared:
            return (
                "all dynamic shared arrays start at the same byte, so give each a slice of its "
                "own; if they take turns, call syncthreads() in between."
            )
        return "these two arguments overlap in memory; pass a copy of one."
    if later.location.file.endswith(RANDOM_NUMBERS):
        return "give each thread a generator of its own, as with `states, cuda.grid(1)`."
    if survey.swaps and {type(earlier), type(later)} == {ir.Atomic, ir.Store}:
        return "if this is a lock, release it with cuda.atomic.exch rather than a plain store."
    fence = (
        f"if a lock, flag or ticket should order these, call threadfence() after line {first} and "
        "before the atomic that signals, and touch the signal only with atomics."
    )
    if survey.swaps and not shared:
        return fence
    if earlier is later:
        return "give each thread an element of its own, or combine the values with cuda.atomic."
    if one_line and _same_subscripts(earlier, later):
        return "make the update one step, with cuda.atomic.add or another atomic."
    if not one_block:
        return fence if survey.listening else ACROSS_BLOCKS
    if earlier in survey.copies:
        return f"call syncthreads() after wait_copies(), and before line {second}."
    if one_line:
        return (
            "put syncthreads() between the reads and the writes of this line, and between the "
            "trips of its loop; within a warp, syncwarp() will do."
        )
    barrier = "syncwarp()" if _left_to_one_warp(race) else "syncthreads()"
    if file != other_file:
        return f"call {barrier} between {earlier.location.user} and {later.location.user}."
    unrolled = second < first and earlier.location.user.caller is later.location.user.caller
    if unrolled or survey.number[later] < survey.number[earlier]:
        return f"call {barrier} after line {first}, before the loop returns to line {second}."
    return f"call {barrier} between lines {first} and {second}."


def _left_to_one_warp(race: Race) -> bool:
    """Whether the block's other warps have no part in it, and so might miss a barrier there."""
    lanes, threads = race.access.lanes, race.batch.threads
    ours = lanes.threads[lanes.blocks == race.thread // threads - race.batch.first_block]
    warps = {*(ours // ir.WARP_SIZE).tolist(), race.earlier_thread % threads // ir.WARP_SIZE}
    return threads > ir.WARP_SIZE and len(warps) == 1 and len(ours) == ir.WARP_SIZE


def _same_subscripts(one: ir.MemoryAccess, other: ir.MemoryAccess) -> bool:
    """Whether both are the target of one `+=`, or spell their element alike."""

    def spelling(node: ir.MemoryAccess) -> bytes:
        return node.location.text.encode()[slice(*node.location.columns)]

    return one.address.indices == other.address.indices or spelling(one) == spelling(other)
