"""Power over time."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import MissingData, style, tables
from ..sources import Data, Meter, Run
from ..tables import Numbers

TITLE = "Power"
HOW_TO_READ = (
    "Power during the solve, summed over the sensors that were read. Sensors in a node leave out "
    "fans, network and power supplies."
)

COLOURS = {"cpu": "#0072B2", "dram": "#009E73", "gpu": "#E69F00", "meter": "#332288"}


@dataclass
class Curves:
    title: str
    edges: Numbers  # Seconds.
    watts: dict[str, Numbers]  # Between the edges.
    note: str
    solve_seconds: float | None = None  # Where the curves reach beyond the solve.


def efficiency(watts: float, gflops_per_watt: float | None) -> str:
    return f"mean {watts:,.0f} W" + (
        f", {gflops_per_watt:.3g} Gflop/s per W" if gflops_per_watt else ""
    )


def of_trace(run: Run) -> Curves | None:
    energy = run.summary["result"].get("energy") or {}
    covers = energy.get("covers")
    if not covers:
        return None
    path, sensors = run.directory / "events.csv", defaultdict(list)
    columns = ("region", "rank", "unit", "end_ns", "period", "milliwatts")
    with tables.reading(path, "a table of hpl-trace"):
        for region, rank, unit, *sample in tables.rows(path, run.index, *columns):
            if region.endswith("_power") and region.removesuffix("_power") in covers:
                sensors[region.removesuffix("_power"), rank, unit].append(list(map(float, sample)))
    if not sensors:
        return None
    # Nodes sample at their own moments, so each sensor's energy is read off at common ones.
    edges = np.linspace(0, run.elapsed_seconds, max(map(len, sensors.values())) + 1)
    watts = {kind: np.zeros(len(edges) - 1) for kind in covers}
    for (kind, *_), samples in sensors.items():
        ends, periods, milliwatts = np.array(samples).T
        times = (np.append(ends[0] - periods[0], ends) - run.summary["solve_begin_ns"]) / 1e9
        joules = np.append(0, np.cumsum(milliwatts * periods)) / 1e12
        inside = edges.clip(times[0], times[-1])
        seconds = np.where(np.diff(inside) > 0, np.diff(inside), np.nan)
        watts[kind] += np.diff(np.interp(inside, times, joules)) / seconds
    return Curves(run.title, edges, watts, efficiency(energy["watts"], energy["gflops_per_watt"]))


def of_meter(meter: Meter, runs: list[Run]) -> Curves:
    watts = {"meter": meter.watts[1:]}
    for run in runs:
        result = run.summary["result"]
        start = result.get("start_epoch") or result.get("unix_start")
        if start and meter.times[0] <= start <= meter.times[-1] - result["seconds"]:
            edges = meter.times - start
            during = np.diff(edges.clip(0, result["seconds"]))
            mean = float(np.average(watts["meter"], weights=during))
            note = efficiency(mean, result["gflops"] / mean if mean > 0 else None)
            return Curves(run.title, edges, watts, note, result["seconds"])
    note = "add the log of a run in this time to see its mean"
    return Curves(meter.name, meter.times - meter.times[0], watts, note)


def draw_curves(axes: Axes, curves: Curves) -> None:
    below = np.zeros(len(curves.edges) - 1)
    for kind, watts in curves.watts.items():
        look = {"fill": True, "color": COLOURS.get(kind), "linewidth": 0, "label": kind}
        axes.stairs(below + watts, curves.edges, baseline=below, **look)
        below = below + watts
    if curves.solve_seconds:
        axes.axvspan(0, curves.solve_seconds, color="#E8E8E8", zorder=0, label="timed part")
    origin = (
        "solve began" if curves.solve_seconds or "meter" not in curves.watts else "first sample"
    )
    axes.set(title=curves.note, xlabel=f"time since the {origin} (s)", ylabel="power (W)")
    axes.set(xlim=(curves.edges[0], curves.edges[-1]), ylim=(0, 1.2 * np.nanmax([1, *below])))
    axes.legend(loc="upper left", ncol=3)


def draw(data: Data) -> Figure:
    shown = [curves for run in data.chosen if (curves := of_trace(run))]
    shown += [of_meter(meter, data.chosen) for meter in data.meters]
    if not shown:
        raise MissingData(
            "No source has power samples; record with xhpl --trace DIR where RAPL or NVML can be "
            "read, or add a meter's .power file to the sources."
        )
    figure, parts = style.titled_rows([curves.title for curves in shown], [3.0] * len(shown))
    for part, curves in zip(parts, shown, strict=True):
        draw_curves(part.subplots(), curves)
    return figure
