"""The numbers that a profile keeps, for a line, an array or a whole run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from simt.ir import WARP_SIZE
from simt.observers.profiler.rules import SECTOR_BYTES


def is_math(type_name: str) -> bool:
    """Whether such arithmetic is a kernel's work. That on wider integers is mostly indexing."""
    return type_name.startswith(("float", "complex", "int8"))


@dataclass(repr=False)
class Counters(Mapping[str, Any]):
    """Read one as `counters.barriers` or as `counters["barriers"]`. They add up with `+`.

    A request, an instruction or a branch is one warp's. Bytes are those that the lanes asked for.
    """

    global_load_requests: int = 0
    global_load_sectors: int = 0
    global_load_ideal_sectors: int = 0
    global_load_bytes: int = 0
    global_store_requests: int = 0
    global_store_sectors: int = 0
    global_store_ideal_sectors: int = 0
    global_store_bytes: int = 0
    shared_load_requests: int = 0
    shared_load_wavefronts: int = 0
    shared_load_ideal_wavefronts: int = 0
    shared_load_bytes: int = 0
    shared_store_requests: int = 0
    shared_store_wavefronts: int = 0
    shared_store_ideal_wavefronts: int = 0
    shared_store_bytes: int = 0

    global_atomics: int = 0  # one for each lane
    global_atomic_sectors: int = 0
    shared_atomics: int = 0
    atomic_collisions: int = 0  # lanes that update the same element as an earlier lane of the warp

    instructions: int = 0  # of the IR
    lane_instructions: int = 0
    branches: int = 0
    divergent_branches: int = 0
    barriers: int = 0  # one for each block that passes
    warp_exchanges: int = 0  # shuffles, votes and syncwarp
    arithmetic: Counter[str] = field(default_factory=Counter)  # by type; a multiply-add is two
    shared_bytes_per_block: int = 0  # the most of any launch

    @property
    def shared_load_conflicts(self) -> int:
        """The extra passes that loads took because lanes wanted different words of one bank."""
        return self.shared_load_wavefronts - self.shared_load_ideal_wavefronts

    @property
    def shared_store_conflicts(self) -> int:
        """The same for stores."""
        return self.shared_store_wavefronts - self.shared_store_ideal_wavefronts

    @property
    def global_sectors(self) -> int:
        """Of loads and stores together."""
        return self.global_load_sectors + self.global_store_sectors

    @property
    def global_ideal_sectors(self) -> int:
        """Of loads and stores together."""
        return self.global_load_ideal_sectors + self.global_store_ideal_sectors

    @property
    def shared_wavefronts(self) -> int:
        """Of loads and stores together."""
        return self.shared_load_wavefronts + self.shared_store_wavefronts

    @property
    def shared_ideal_wavefronts(self) -> int:
        """Of loads and stores together."""
        return self.shared_load_ideal_wavefronts + self.shared_store_ideal_wavefronts

    @property
    def atomics(self) -> int:
        """In global and shared memory together."""
        return self.global_atomics + self.shared_atomics

    @property
    def active_lanes(self) -> float:
        """How many of its 32 lanes ran the average instruction."""
        return self.lane_instructions / self.instructions if self.instructions else 0.0

    @property
    def idle_instructions(self) -> float:
        """How many instructions would be saved if every warp were full."""
        return self.instructions - self.lane_instructions / WARP_SIZE

    @property
    def math_operations(self) -> int:
        """The arithmetic on floats, complex numbers and packed int8."""
        return sum(n for name, n in self.arithmetic.items() if is_math(name))

    @property
    def arithmetic_intensity(self) -> float:
        """Math operations per byte of global sectors moved, as if there were no cache."""
        moved_bytes = (self.global_sectors + self.global_atomic_sectors) * SECTOR_BYTES
        return self.math_operations / moved_bytes if moved_bytes else 0.0

    def __add__(self, other: Counters) -> Counters:
        total = Counters(*(getattr(self, name) + getattr(other, name) for name in _STORED))
        total.shared_bytes_per_block = max(x.shared_bytes_per_block for x in (self, other))
        return total

    def __getitem__(self, name: str) -> Any:
        if name not in _NAMES:
            raise KeyError(f"there is no counter {name!r}; there are {', '.join(_NAMES)}")
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)

    def __repr__(self) -> str:
        shown = {**self, "arithmetic": dict(self.arithmetic)}
        return f"Counters({', '.join(f'{x}={shown[x]}' for x in _STORED if shown[x])})"


_STORED = [each.name for each in fields(Counters)]
_NAMES = _STORED + [name for name, member in vars(Counters).items() if type(member) is property]
