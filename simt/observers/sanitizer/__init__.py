"""The checks that every simulated launch gets, each an observer of the simulator's events.

races          two accesses that nothing orders
  survey       which accesses could race at all, judged from the program
  watch        memory as cells, and accesses as marks on them
  shadow       which marks are kept
  clocks       what barriers and `syncwarp` have ordered
  signals      what fences and atomics have ordered, which travels as `news`
  explain      the message
copies         accesses to the destination of an asynchronous copy
uninitialized  reads of memory that nothing has written
masks          warp-wide operations whose mask is wrong
advice         legal code that is probably not what was meant
report         one finding for each place in the source
"""

from simt.launch import Launch
from simt.observers.sanitizer.advice import Advice, KernelAdvice
from simt.observers.sanitizer.copies import Copies
from simt.observers.sanitizer.masks import Masks, Shuffles
from simt.observers.sanitizer.races import Races
from simt.observers.sanitizer.report import Report
from simt.observers.sanitizer.survey import survey
from simt.observers.sanitizer.uninitialized import Uninitialized
from simt.sim.events import Observer

__all__ = ["KernelAdvice", "observers"]


def observers(launch: Launch) -> list[Observer]:
    """The checks for one launch."""
    report, facts = Report(), survey(launch)
    races = Races(report, facts)
    return [
        Uninitialized(report, facts),
        *([Copies(races, facts)] if facts.copies else []),
        races,
        Masks(report),
        *([Shuffles(report)] if facts.shuffles else []),
        Advice(),
        report,
    ]
