"""Where on the tape a finding happened.

A finding names a thread and a place in the source for each party. In a loop that leaves many steps
to choose from, so the choice goes to the accesses that fit what the finding says about them.
"""

from bisect import bisect_right
from typing import TYPE_CHECKING, NamedTuple

from simt.errors import Finding, Party
from simt.sim.events import VERBS

from .tape import Access

if TYPE_CHECKING:
    from .recording import Recording


class Mark(NamedTuple):
    """One party of a finding, found in the trace."""

    party: Party
    thread: int
    step: int
    access: Access | None


class Sighting(NamedTuple):
    """A finding, and those of its parties that are in the traced block."""

    finding: Finding
    marks: tuple[Mark, ...]

    @property
    def step(self) -> int | None:
        """The step by which it has happened, or None if it is all in other blocks."""
        return max((mark.step for mark in self.marks), default=None)


def locate(recording: Recording, finding: Finding) -> Sighting:
    """Find the step of each party."""
    ours = [party for party in finding.parties if party.block == recording.block]
    choices = [_choices(recording, party) for party in ours if recording.step_times]
    if len(choices) == 2 and (pair := _collision(recording, *choices)):
        return Sighting(finding, pair)
    return Sighting(finding, tuple(each[0] for each in choices))


def _choices(recording: Recording, party: Party) -> list[Mark]:
    """The steps that a party may mean, the likeliest first."""
    thread = recording.thread_number(party.thread)
    marks = [
        Mark(party, thread, access.step or _step_at(recording, access.time), access)
        for access in (*recording.accesses, *recording.local_accesses)
        if access.mask[thread] and access.node.location == party.location
        if access.made or access is recording.faulting_access
    ]
    if marks:
        misfits = [_misfit(party, mark) for mark in marks]
        best = min(misfits)
        return [mark for mark, misfit in zip(marks, misfits, strict=True) if misfit == best]
    own = recording.steps_of(thread).tolist()
    there = [step for step in own if recording.steps[step].location[:2] == party.location[:2]]
    step = (there or own)[0 if recording.complete and there else -1]
    return [Mark(party, thread, step, None)]


def _misfit(party: Party, mark: Mark) -> tuple[bool, bool, bool]:
    """How an access differs from what the party did. The one that faulted is the best of all."""
    access = mark.access
    assert access
    same_kind = party.action.startswith(VERBS[type(access.node)])
    return not same_kind, access.element(mark.thread) not in party.action, access.made


def _step_at(recording: Recording, time: int) -> int:
    return bisect_right(recording.step_times, time) - 1


def _collision(
    recording: Recording, firsts: list[Mark], seconds: list[Mark]
) -> tuple[Mark, Mark] | None:
    """The earliest two accesses to one byte with no barrier between them."""

    def cells(mark: Mark) -> list[tuple[object, int, int]]:
        if not (access := mark.access):
            return []
        start = int(access.offset_bytes[mark.thread])
        barriers = bisect_right(recording.barriers, mark.step)
        return [(access.memory, barriers, start + i) for i in range(access.size_bytes)]

    earliest = {cell: mark for mark in reversed(firsts) for cell in cells(mark)}
    pairs = ((earliest[c], mark) for mark in seconds for c in cells(mark) if c in earliest)
    return next(pairs, None)
