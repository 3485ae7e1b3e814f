"""A recording as the tables that `browser/run.js` reads.

The page gets the whole tape, so it can follow any value back. It gets every address, position and
cost too, so it holds no second copy of the kernel's arithmetic or of the hardware's rules.
"""

import base64
import json
import linecache
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from simt import ir
from simt.gpu import source
from simt.ir import ops, text
from simt.ir.analysis import dependencies, reachable
from simt.ir.fragments import fragment_layout
from simt.observers.names import short_name
from simt.observers.profiler import rules
from simt.observers.trace import Access, Recording
from simt.observers.trace.tape import Mask, in_tile_library
from simt.sim import tensor_cores
from simt.sim.memory import WINDOW_BITS, Window
from simt.sim.program import Jump

from .. import palette
from .scopes import Scopes
from .vectors import Need, Vectors

_MMA_ITEMSIZES = {ops.WarpOp.MMA_FLOAT16: 2, ops.WarpOp.MMA_INT8: 1}


def pack(recording: Recording, budget_bytes: int) -> dict[str, str]:
    """Compress one launch: its tables as JSON, and the patterns of its vectors as bytes."""
    packer = _Packer(recording)
    tables = _deflate(packer.tables())
    starts, patterns = packer.vectors.compress(max(budget_bytes - len(tables), budget_bytes // 2))
    parts = {"tables": tables, "starts": _deflate(starts), "patterns": patterns}
    encoded = {name: base64.b64encode(part).decode() for name, part in parts.items()}
    return {"title": recording.title, **encoded}


def _deflate(table: Any) -> bytes:
    return zlib.compress(json.dumps(table, separators=(",", ":")).encode())


class _Numbering(dict[Any, int]):
    """Numbers things in the order in which they are first asked for."""

    def __missing__(self, thing: Any) -> int:
        return self.setdefault(thing, len(self))


class _Packer:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.vectors = recording, Vectors()
        self.sites, self.operands, self.places, self.files = (_Numbering() for _ in range(4))
        self.scopes, self.memories = Scopes(self.operands.__getitem__), _Numbering()
        self._masks: dict[int, int] = {}
        self._located: dict[int, int] = {}
        self._file_names: dict[str, str] = {}
        self.marked = {mark.access for each in recording.sightings for mark in each.marks}

        statements = list(ir.walk(recording.kernel.body))
        users = defaultdict(list)
        for target, sources in dependencies(statements).items():
            for each in sources:
                users[each].append(target)
        loaded = [x for s in statements if isinstance(s, ir.MemoryAccess) for x in s.targets]
        self.data = reachable(loaded, users)  # as opposed to indices

    def tables(self) -> dict[str, Any]:
        """Each table numbers things as it goes, so those that list what was numbered come last."""
        recording, tape = self.recording, self.recording.tape
        events = [self.sites[event.node] for event in tape]
        scopes = {x: self.scopes.add(x.scope) for x in self.sites if isinstance(x, ir.Step)}
        return {
            "kernel": recording.kernel.name,
            "block": recording.block,
            "grid": recording.config.grid,
            "blockDim": recording.config.block,
            "complete": recording.complete,
            "hardware": _HARDWARE,
            "palette": {"warps": [palette.warp_fill(w) for w in range(len(palette.WARPS))]},
            "events": events,
            "masks": [self.mask(event.mask) for event in tape],
            "values": list(self.values(named=set(self.operands))),
            "shuffles": {
                time: self.vectors.add(lanes, tape[time].mask, Need.ADDRESS)
                for time, lanes in recording.shuffles.items()
            },
            "barriers": recording.barriers,
            "accesses": self.accesses(),
            "findings": self.findings(),
            "windows": [self.window(window) for window in recording.windows],
            "sites": [self.site(node, scopes.get(node)) for node in self.sites],
            "listings": {
                "IR": self.listing(text.listing(recording.kernel)),
                "Numba": self.listing(source.listing(recording.kernel)),
            },
            "nodes": list(self.scopes.table),
            "operands": [self.operand(operand) for operand in self.operands],
            "places": list(self.places),
            "files": [{"name": self._file_names[x], "lines": _lines(x)} for x in self.files],
            "vectors": self.vectors.tables(),
        }

    # Numbers

    def structure(self, vector: Any) -> int:
        return self.vectors.add(vector, None, Need.STRUCTURE)

    def address(self, vector: Any, access: Access) -> int:
        need = Need.STRUCTURE if access in self.marked else Need.ADDRESS
        return self.vectors.add(vector, access.mask, need)

    def mask(self, mask: Mask) -> int:
        if id(mask) not in self._masks:
            self._masks[id(mask)] = self.structure(mask)
        return self._masks[id(mask)]

    def values(self, named: set[ir.Operand]) -> Iterator[int]:
        """The vectors of all events, end to end."""

        @cache
        def needs(node: Any) -> list[Need]:
            if isinstance(node, Jump):
                return [Need.STRUCTURE]
            data = [Need.VARIABLE if x in named else Need.TEMPORARY for x in node.targets]
            return [
                n if x in self.data else Need.INDEX for x, n in zip(node.targets, data, strict=True)
            ]

        for node, mask, values in self.recording.tape:
            if values:
                for vector, need in zip(values, needs(node), strict=True):
                    yield self.vectors.add(vector, mask, need)
            elif isinstance(node, ir.MemoryAccess):  # It faulted, or it is a store.
                yield from [-1] * len(node.targets)

    # Memory

    def accesses(self) -> list[dict[str, Any]]:
        recording, costs = self.recording, _costs(self.recording.accesses)
        rows = []
        for access in recording.accesses:
            need = Need.LOADED if access.kind == "load" else Need.STORED
            row = self.access(access, need) | {"step": access.step, "made": access.made}
            array = access.window.array
            if array is not None and array.strides != (array.itemsize,):  # Else the offset says it.
                axes = recording.position(access).T
                row["position"] = [self.address(axis, access) for axis in axes]
            if access in costs:
                row["cost"], row["ideal"] = costs[access]
            if access is recording.faulting_access:
                row["fault"] = True
            rows.append(row)
        milestones = _last_before_barriers(recording)
        for access in recording.local_accesses:
            rows.append(
                self.access(access, Need.MILESTONE if access in milestones else Need.VARIABLE)
            )
        return rows

    def access(self, access: Access, need: Need) -> dict[str, Any]:
        values = [self.vectors.add(each, access.mask, need) for each in access.vectors]
        row = {
            "time": access.time,
            "site": self.sites[access.node],
            "window": access.window.number,
            "mask": self.mask(access.mask),
            "offset": self.address(access.offset_bytes, access),
        }
        if access.space == "local" and access.kind == "load":
            return row  # The tape has what it read.
        return row | {"values": values}

    def window(self, window: Window) -> dict[str, Any]:
        memory = self.recording.memories[window]
        row = {
            "name": short_name(window),
            "space": memory.space.value,
            "memory": self.memories[memory],
            "address": str(window.address),
            "origin": window.origin_bytes,
        }
        if (array := window.array) is not None:
            shape, strides = array.shape or (1,), array.strides or (array.itemsize,)
            return row | {"type": array.dtype.name, "shape": shape, "strides": strides}
        buffer = next(
            x
            for x, at in self.recording.given.items()
            if isinstance(x, ir.Buffer) and at == window.pointer
        )
        element = buffer.type.element
        declared = [x.shape for x in self.recording.shared_arrays.values() if x.base is buffer]
        shape = (declared and declared[0]) or (window.size_bytes // element.itemsize,)
        strides = np.broadcast_to(0, shape).astype(element.dtype).strides
        return row | {"type": element.name, "shape": shape, "strides": strides}

    def findings(self) -> list[dict[str, Any]]:
        numbers = {access: number for number, access in enumerate(self.recording.accesses)}
        return [
            {
                "summary": finding.summary,
                "explanation": finding.explanation,
                "hint": finding.hint,
                "marks": [
                    {
                        "thread": thread,
                        "step": step,
                        "action": party.action,
                        "access": access and numbers.get(access),
                    }
                    for party, thread, step, access in marks
                ],
                "elsewhere": [
                    {"block": party.block, "thread": party.thread, "action": party.action}
                    for party in finding.parties
                    if party.block != self.recording.block
                ],
            }
            for finding, marks in self.recording.sightings
        ]

    # The program

    def place(self, location: ir.Location) -> int:
        """Number a line of source within one chain of calls."""
        if id(location) not in self._located:
            caller = -1 if location.caller is None else self.place(location.caller)
            file, library = self.files[location.file], in_tile_library(location)
            if location.file not in self._file_names:
                self._file_names[location.file] = location.file_name
            place = file, location.line, location.function, caller, library
            self._located[id(location)] = self.places[place]
        return self._located[id(location)]

    def site(self, node: Any, scope: int | None) -> dict[str, Any]:
        row: dict[str, Any] = {
            "kind": type(node).__name__.lower(),
            "place": self.place(node.location),
        }
        if isinstance(node, ir.Step):
            return row | {"scope": scope, "call": node.call}
        if isinstance(node, ir.Assignment):
            row["targets"] = [self.operands[each] for each in node.targets]
            row["operands"] = [self.operands[each] for each in node.operands]
        if isinstance(node, ir.MemoryAccess):
            row["type"] = node.address.element.name
        if (op := getattr(node, "op", None)) is not None:
            row["op"] = getattr(op, "value", None) or op.name
        if itemsize := _MMA_ITEMSIZES.get(op):  # type: ignore[arg-type]
            layouts = {name: fragment_layout(name, itemsize) for name in "ABC"}
            row["matrices"] = {
                name: np.stack(layout, axis=-1).reshape(ir.WARP_SIZE, -1, 2).tolist()
                for name, layout in layouts.items()
            }
        if op in (ops.WarpOp.LDMATRIX, ops.WarpOp.LDMATRIX_TRANSPOSED):
            row["routes"] = _ldmatrix_routes(op)
        return row

    def operand(self, operand: ir.Operand) -> list[Any]:
        """Its name and type, its vector if no instruction sets it, and whether it is data."""
        constant = isinstance(operand, ir.Constant)
        given = (
            operand.value if isinstance(operand, ir.Constant) else self.recording.given.get(operand)
        )
        vector = -1 if given is None else self.structure(given)
        name = "" if constant else getattr(operand, "name", "")
        return [name, operand.type.dtype.name, vector, int(operand in self.data)]

    def listing(self, lines: Iterable[text.Line]) -> list[tuple[str, int, int]]:
        """Each line with its place, and the very instruction that it came from if that ran."""
        sites = {id(node.location): number for node, number in reversed(self.sites.items())}
        return [
            (line, -1 if at is None else self.place(at), sites.get(id(at), -1))
            for line, at in lines
        ]


_HARDWARE = {
    "sectorBytes": rules.SECTOR_BYTES,
    "banks": rules.BANK_COUNT,
    "bankBytes": rules.BANK_WIDTH_BYTES,
    "windowBits": WINDOW_BITS,
}


def _lines(path: str) -> list[str]:
    return [line.rstrip("\r\n").expandtabs(4) for line in linecache.getlines(path)]


def _ldmatrix_routes(op: ops.WarpOp) -> list[Any]:
    """Where each [lane][register][byte] comes from, as (lane, byte of that lane's row).

    The simulator itself says so, when it is given rows whose 16-bit elements are numbered.
    """
    numbered = np.arange(ir.WARP_SIZE * 8, dtype=np.uint16).view(np.uint32).reshape(1, -1, 4)
    dealt = np.stack(tensor_cores.evaluate(op, list(numbered.transpose(2, 0, 1))), axis=-1)
    places = dealt.view(np.uint16).reshape(ir.WARP_SIZE, 4, 2, 1) * 2 + np.arange(2)
    return list(np.stack(np.divmod(places.reshape(ir.WARP_SIZE, 4, 4), 16), axis=-1).tolist())


def _costs(accesses: list[Access]) -> dict[Access, tuple[list[int], list[int]]]:
    """Each warp's sectors or wavefronts for each access, and the fewest that would do."""
    alike = defaultdict(list)
    for access in accesses:
        if access.made and access.space != "constant":
            alike[access.space, access.size_bytes, access.kind == "load"].append(access)
    costs: dict[Access, tuple[list[int], list[int]]] = {}
    for (space, size_bytes, load), group in alike.items():
        offsets = np.array([np.where(a.mask, a.offset_bytes, rules.INACTIVE) for a in group])
        padding = (0, 0), (0, -offsets.shape[1] % ir.WARP_SIZE)
        requests = np.pad(offsets, padding, constant_values=rules.INACTIVE)
        requests = requests.reshape(len(group), -1, ir.WARP_SIZE)
        if space == "global":
            cost, ideal = rules.sectors(requests), rules.ideal_sectors(requests, size_bytes)
        else:
            cost = rules.wavefronts(requests, size_bytes, load)
            ideal = rules.ideal_wavefronts(requests, size_bytes, load)
        costs.update(zip(group, zip(cost.tolist(), ideal.tolist(), strict=True), strict=True))
    return costs


def _last_before_barriers(recording: Recording) -> set[Access]:
    """The stores to local arrays whose values are still there at a barrier, or at the end."""
    times = np.array([recording.step_times[step] for step in recording.barriers], int)
    stores = [access for access in recording.local_accesses if access.kind == "store"]
    intervals = np.searchsorted(np.sort(times), [store.time for store in stores]).tolist()
    last = {
        (interval, store.memory, int(store.offset_bytes[store.mask.argmax()])): store
        for interval, store in zip(intervals, stores, strict=True)
    }
    return set(last.values())
