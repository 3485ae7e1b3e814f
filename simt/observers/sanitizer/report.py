"""Faults are tallied by place in the source while a launch runs, and told once when it ends."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from simt import ir
from simt.errors import Finding
from simt.sim.events import Access, Observer
from simt.sim.simulate import Simulation


def line_of(node: ir.Assignment) -> tuple[str, int]:
    """The line of the user's source that a statement belongs to."""
    place = node.location.user
    return place.file, place.line


def name_array(access: Access) -> str:
    """What an access reaches, in the user's words: "shared array `tile`"."""
    address = access.node.address
    name = access.window.name if address.shape is None else address.name
    return f"{access.storage.space.value} array `{name}`"


class Tally:
    """The first occurrence of a fault, and how many things it has affected since."""

    def __init__(self, finding: Finding, unit: str) -> None:
        self.first, self.unit, self.count = finding, unit, 0

    def finding(self) -> Finding:
        """Tell the fault, with its count."""
        many = f"One {self.unit} is" if self.count == 1 else f"{self.count:,} {self.unit}s are"
        explanation = f"{self.first.explanation} {many} affected."
        return replace(self.first, explanation=explanation, count=self.count)


class Report(Observer):
    """The findings of all the checks, in the order in which they first happened."""

    def __init__(self) -> None:
        self._tallies: dict[Hashable, Tally] = {}

    def tally(self, key: Hashable, unit: str, describe: Callable[[], Finding]) -> Tally:
        """Find a fault's tally. Only its first occurrence is described."""
        if key not in self._tallies:
            self._tallies[key] = Tally(describe(), unit)
        return self._tallies[key]

    def launch_finished(self, simulation: Simulation) -> None:
        findings = [tally.finding() for tally in self._tallies.values()]
        for symptom in [each for each in findings if each.kind == "uninitialized"]:
            causes = [each for each in findings if _read_too_early(symptom, each)]
            if causes and findings.index(causes[0]) > (place := findings.index(symptom)):
                findings.remove(causes[0])
                findings.insert(place, causes[0])
        simulation.findings[:0] = findings  # One that is already there ended the launch.


def _read_too_early(read: Finding, race: Finding) -> bool:
    """Whether a read found nothing because the write that it races with had yet to come."""
    return (
        race.kind == "race"
        and len(race.lines) == 2
        and race.parties[0].location == read.parties[0].location
    )
