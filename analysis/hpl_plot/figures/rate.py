"""The achieved rate and the DGEMM rate, step by step."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .. import style
from ..sources import Data, Run
from ..tables import Numbers

TITLE = "Rate"
HOW_TO_READ = (
    "The blue line is what the run would reach if threads and devices did nothing but that step's "
    "DGEMM. The black line is the average so far, which ends near the result. The gap between "
    "them is what the account explains."
)


def gflops(flops: Numbers, seconds: Numbers) -> Numbers:
    """Not a number, which leaves a gap in a line, where no time passed."""
    rates: Numbers = flops / np.where(seconds > 0, seconds, np.nan) / 1e9
    return rates


def draw_run(axes: Axes, run: Run) -> float:
    """Returns the highest rate that is worth showing."""
    table = run.steps("remaining", "width", "end_ns", "dgemm_gflops")
    steps, before = table["step"], table["remaining"]
    after = before - table["width"]
    flops = 2 / 3 * (before**3 - after**3)
    ends = np.maximum.accumulate(table["end_ns"] - run.summary["solve_begin_ns"]) / 1e9
    dgemm = table["dgemm_gflops"]
    so_far = gflops(np.cumsum(flops), ends)
    each = gflops(flops, np.diff(ends, prepend=0))
    axes.plot(steps, dgemm, color=style.colour("update"), linewidth=2, label="DGEMM of the step")
    if np.isnan(dgemm).all():
        axes.set_title("the DGEMM rate was not measured")
    if run.paused_seconds:
        axes.set_title("the achieved rates include the pauses", loc="right")
    axes.plot(steps, each, ".", color="#888888", markersize=4, label="achieved in the step")
    axes.plot(steps, so_far, color="black", label="achieved so far")
    axes.set(xlabel="step", ylabel="rate (Gflop/s)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y")
    return float(np.nanmax([dgemm, so_far]))


def draw(data: Data) -> Figure:
    runs = data.runs()
    height = 3.6 if len(runs) == 1 else 2.4
    figure, parts = style.titled_rows([run.title for run in runs], [height] * len(runs))
    all_axes = [part.subplots() for part in parts]
    highest = [draw_run(axes, run) for axes, run in zip(all_axes, runs, strict=True)]
    orders = [run.summary["result"]["n"] for run in runs]
    for axes, n in zip(all_axes, orders, strict=True):
        axes.set_ylim(0, 1.15 * max(h for h, m in zip(highest, orders, strict=True) if m == n))
    style.legend_below(figure, list(all_axes[0].lines))
    return figure
