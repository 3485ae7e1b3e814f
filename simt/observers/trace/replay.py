"""Recording the block that faults, which nobody can name before the launch has run.

Runs are deterministic. So if the fault lies outside the recorded block, memory is put back and the
launch runs once more, recording the right one. It ends just as the first run did.
"""

import io
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress

from simt.errors import KernelFault
from simt.observers import sanitizer
from simt.runtime import backend
from simt.sim.events import Observer
from simt.sim.memory import GlobalStorage
from simt.sim.simulate import Simulation, simulate

from .recorder import Recorder
from .recording import Recording, number_within


class FaultChaser(Observer):
    """Stands after a recorder, and passes on either its recording or that of the faulting block."""

    def __init__(self, deliver: Callable[[Recording], None]) -> None:
        self.deliver = deliver

    def hold(self, recording: Recording) -> None:
        """Take the first run's recording."""
        self.first = recording

    def launch_started(self, simulation: Simulation) -> None:
        written = [
            (window.array, storage.allocation)
            for window, storage in simulation.addresses.storage.items()
            if isinstance(storage, GlobalStorage) and storage.writable
            if window.array is not None and window.array.flags.writeable
        ]
        self.arrays = [(array, array.copy(order="K")) for array, _ in written]
        self.defined = [(a, None if a.defined is None else a.defined.copy()) for _, a in written]

    def launch_finished(self, simulation: Simulation) -> None:
        launch, findings = simulation.launch, simulation.findings
        blocks = [party.block for finding in findings for party in finding.parties]
        interrupted = isinstance(sys.exception(), KeyboardInterrupt)
        if not blocks or self.first.block in blocks or interrupted:
            self.deliver(self.first)
            return
        for array, original in self.arrays:
            array[...] = original
        for allocation, defined in self.defined:
            allocation.defined = defined
        checks = sanitizer.observers(launch) if backend.current().check else []
        recorder = Recorder(launch, number_within(blocks[0], launch.config.grid) or 0, self.deliver)
        # The first run has said it all.
        with suppress(KernelFault), redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            simulate(launch, [*checks, recorder])
