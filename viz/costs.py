"""The ladder figure: several kernels' counts side by side, and their places under a roofline."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from simt.observers.profiler import Counters, Profile
from simt.observers.profiler.counters import is_math

from . import drawing, palette
from .drawing import SMALL


class Machine(NamedTuple):
    """A GPU's limits, for a roofline."""

    name: str
    bandwidth: float  # of its memory, in TB/s
    peaks: Mapping[str, float]  # in 10**12 operations a second, by a profile's names of types


# The published peaks of the SXM model. That of int8 is the int32 rate times dp4a's four products.
H100 = Machine(
    "H100",
    3.35,
    {
        "float64": 34,
        "float32": 67,
        "float16": 134,
        "int8": 134,
        "float16 mma": 989,
        "int8 mma": 1979,
    },
)
USEFUL, WASTED = palette.warp_fill(0, 0.35), palette.tint(palette.FAULT, 0.6)
_SHORT = EngFormatter(sep="")


def ladder(
    profiles: Mapping[str, Profile],
    measured: Mapping[str, float] | None = None,
    *,
    machine: Machine = H100,
) -> Figure:
    """Compare kernels that do the same job, given a profile for each name, in their order.

    `measured` has the speeds of some or all of them on `machine`, in 10**12 operations a second.
    """
    if not (isinstance(profiles, Mapping) and profiles):
        raise TypeError('expected a dict of profiles, such as {"naive": p, "tiled": q}')
    for name, each in profiles.items():
        if not (isinstance(each, Profile) and each.launches):
            raise ValueError(f"{name!r} is not a profile with a launch in it")
    measured = measured or {}
    for name, speed in measured.items():
        if name not in profiles:
            raise ValueError(f"{name!r} has a speed but no profile; there are {list(profiles)}")
        if not (isinstance(speed, numbers.Real) and 0 < float(speed) < math.inf):
            raise ValueError(f"the speed of {name!r} must be a positive number, not {speed!r}")

    totals = {name: each.totals for name, each in profiles.items()}
    placed = {name: x for name, x in totals.items() if x.arithmetic_intensity}
    note = "Counts are the simulator's, and red is what lies beyond the ideal."
    if placed:
        note += (
            f" The roof is modelled from the {machine.name}'s peak rates. Intensity counts every "
            "sector as if there were no cache, so a measured speed can lie above the slope."
        )
    heights = [0.3 * len(totals) + 0.7, *[3.4] * bool(placed)]
    figure = drawing.sheet(11, sum(heights), "What each idea bought", note)
    top, *bottom = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    counts = list(totals.values())
    requests = [x.global_load_requests + x.global_store_requests for x in counts]
    columns: dict[str, Sequence[tuple[float, float]]] = {
        "Global requests\n(counted)": [(x, x) for x in requests],
        "Global sectors\n(counted)": [(x.global_sectors, x.global_ideal_sectors) for x in counts],
        "Shared wavefronts\n(counted)": [
            (x.shared_wavefronts, x.shared_ideal_wavefronts) for x in counts
        ],
        "Barriers\n(counted)": [(x.barriers,) * 2 for x in counts],
        "Operations per byte\n(counted)": [(x.arithmetic_intensity,) * 2 for x in counts],
    }
    if measured:
        speeds = [(measured.get(name, math.nan),) * 2 for name in totals]
        columns[f"Tera-operations / s\n(measured, {machine.name})"] = speeds
    panels = top.subplots(1, len(columns), sharey=True)
    for panel, (title, pairs) in zip(panels, columns.items(), strict=True):
        _draw_bars(panel, title, pairs)
    names = [f"{number}. {name}" for number, name in enumerate(totals, 1)]
    panels[0].set_yticks(range(len(names)), names, size=drawing.TEXT, parse_math=False)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    for part in bottom:
        _draw_roofline(part.add_subplot(), totals, measured, machine)
    return figure


def _number(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return (
        _SHORT(rounded)
        if rounded >= 10_000
        else f"{value:,.0f}"
        if value >= 100
        else f"{rounded:g}"
    )


def _draw_bars(ax: Axes, title: str, pairs: Sequence[tuple[float, float]]) -> None:
    """Each pair is (actual, ideal), and NaN if there is no such number."""
    actual, ideal = np.nan_to_num(pairs).T
    places = range(len(pairs))
    ax.barh(places, ideal, 0.66, color=USEFUL, ec=palette.PAPER, lw=0.8)
    bars = ax.barh(places, actual - ideal, 0.66, ideal, color=WASTED, ec=palette.PAPER, lw=0.8)
    texts = [
        "not measured"
        if math.isnan(a)
        else _number(a) + (f" ({a / i:.1f}x)" if a > 1.05 * i else "")
        for a, i in pairs
    ]
    ax.bar_label(bars, texts, padding=3, size=SMALL)
    ax.set(xlim=(0, (1.2 + max(map(len, texts)) / 11) * (actual.max() or 1)), xticks=[])
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.tick_params(length=0)
    drawing.heading(ax, title)


class Point(NamedTuple):
    """A kernel's place under the roof."""

    intensity: float
    speed: float
    measured: bool  # If not, the speed is the roof's.
    number: int


def _draw_roofline(
    ax: Axes, totals: dict[str, Counters], measured: Mapping[str, float], machine: Machine
) -> None:
    points, roofs = list[Point](), dict[float, dict[str, None]]()
    for number, (name, counters) in enumerate(totals.items(), 1):
        if intensity := counters.arithmetic_intensity:
            kind = next(each for each, _ in counters.arithmetic.most_common() if is_math(each))
            if peak := machine.peaks.get(kind):
                roofs.setdefault(peak, {})[kind] = None
            bound = min(intensity * machine.bandwidth, peak or math.inf)
            points.append(Point(intensity, measured.get(name, bound), name in measured, number))
    xs = [*(point.intensity for point in points), *(peak / machine.bandwidth for peak in roofs)]
    low, high = min(xs) / 2, max(xs) * 3
    ridge = max(roofs, default=high * machine.bandwidth)
    slope = [low, ridge / machine.bandwidth], [low * machine.bandwidth, ridge]
    label = f"modelled roof: {machine.bandwidth:g} TB/s, then the peak"
    ax.plot(*slope, color=palette.MUTED, label=label)
    for peak, kinds in roofs.items():
        ax.plot([peak / machine.bandwidth, high], [peak, peak], color=palette.MUTED)
        _annotate(ax, f"{', '.join(kinds)}: {peak:g}", (high, peak), (-2, 4), ha="right")
    for real, label in (True, "measured"), (False, "modelled bound, at the counted intensity"):
        if some := [point[:2] for point in points if point.measured == real]:
            fill = palette.WARPS[0] if real else palette.PAPER
            ax.plot(*np.transpose(some), "o", mfc=fill, mec=palette.WARPS[0], ms=6, label=label)
    names: dict[Point, list[str]] = {}  # Points too close to label apart share a label.
    for point in points:
        near = (each for each in names if np.allclose(np.log(each[:2]), np.log(point[:2]), 0, 0.4))
        names.setdefault(next(near, point), []).append(str(point.number))
    for point, numbers_here in names.items():
        _annotate(ax, ", ".join(numbers_here), point[:2], (6, -7))
    ys = [*(point.speed for point in points), *slope[1]]
    ax.set(xscale="log", yscale="log", xlim=(low, high), ylim=(min(ys) / 1.6, max(ys) * 2))
    for axis, name in (
        (ax.xaxis, "operations per global byte"),
        (ax.yaxis, "tera-operations a second"),
    ):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
        axis.set_label_text(name, size=SMALL)
    ax.tick_params(labelsize=SMALL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False, fontsize=SMALL)
    drawing.heading(ax, f"Roofline of the {machine.name}")


def _annotate(
    ax: Axes, text: str, at: tuple[float, float], offset: tuple[int, int], ha: str = "left"
) -> None:
    backing = {"facecolor": ax.get_facecolor(), "lw": 0, "pad": 0.5}
    ax.annotate(text, at, offset, textcoords="offset points", size=SMALL, ha=ha, bbox=backing)
