"""Panel, swap and broadcast time of each step, hidden against exposed."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .. import style
from ..sources import Data, Run
from ..tables import Numbers

TITLE = "Lookahead"
HOW_TO_READ = (
    "How long each step's panel, row swaps and broadcast lasted. The pale part was hidden: the "
    "other threads and the devices worked meanwhile. The solid part was exposed: they did not. "
    "From the dashed line on, over a quarter of the panel is exposed. Devices get a fourth plot."
)

ACTIVITIES = ("panel", "swap", "broadcast")
PALE = 0.3
CROSSOVER = {"color": "black", "linestyle": "--", "linewidth": 1}


def unit_of(run: Run) -> tuple[float, str]:
    """It goes by N, since runs of one N share their scale."""
    return (1.0, "s") if run.summary["result"]["n"] > 100_000 else (1e3, "ms")


def label_axes(axes: Axes, edges: Numbers, unit: str) -> None:
    axes.set(xlabel="step", ylabel=f"time ({unit})", xlim=(edges[0], edges[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.grid(axis="y")


def draw_activity(axes: Axes, run: Run, activity: str) -> float:
    """Returns the height of the tallest step."""
    table = run.steps(f"{activity}_exposed_seconds", f"{activity}_seconds")
    scale, unit = unit_of(run)
    steps, exposed, total = table.values()
    exposed, total = exposed * scale, total * scale
    alone = activity == "broadcast" and run.summary["result"]["q"] == 1
    if alone or not total.any():
        why = "With Q = 1,\nno panel is sent." if alone else "None."
        axes.text(0.5, 0.5, why, ha="center", va="center", transform=axes.transAxes)
        axes.set_title(f"{activity}\n")
        axes.set_axis_off()
        return 0
    edges = np.append(steps, steps[-1] + 1) - 0.5
    look = {"fill": True, "color": style.colour(activity), "linewidth": 0}
    if np.isnan(exposed).any():
        axes.stairs(total, edges, color=style.colour(activity), label=activity)
        axes.set_title(f"{activity}\n{total.sum():,.1f} {unit} in all")
    else:
        axes.stairs(exposed, edges, label=f"{activity} exposed", **look)
        axes.stairs(total, edges, baseline=exposed, alpha=PALE, label=f"{activity} hidden", **look)
        axes.set_title(f"{activity}\n{exposed.sum():,.1f} of {total.sum():,.1f} {unit} exposed")
    label_axes(axes, edges, unit)
    return float(total.max())


def draw_devices(axes: Axes, run: Run) -> float:
    """Returns the height of the tallest step."""
    steps, idle, copying = run.steps("device_idle_seconds", "device_copying_seconds").values()
    scale, unit = unit_of(run)
    idle, top = idle * scale, (idle + copying) * scale
    edges = np.append(steps, steps[-1] + 1) - 0.5
    axes.stairs(idle, edges, fill=True, color=style.colour("wait"), label="idle")
    if copying.any():
        look = {"fill": True, "color": style.colour("upload"), "label": "only copying"}
        axes.stairs(top, edges, baseline=idle, **look)
        axes.legend()
    state = "idle or paused" if run.paused_seconds else "idle"
    axes.set_title(f"each device\n{idle.sum():,.1f} {unit} {state}")
    label_axes(axes, edges, unit)
    return float(top.max())


def mark_crossover(axes: Axes, run: Run) -> None:
    hiding = run.summary["hiding"]
    step = hiding["crossover_step"]
    if step is not None:
        axes.axvline(step - 0.5, label="crossover", **CROSSOVER)
    verdicts = {
        "off": "lookahead is off",
        "unknown": "the log does not say what was hidden",
        "never": "exposed from the start",
        "throughout": "hidden up to the last step",
        "until_crossover": f"crossover at step {step}",
    }
    box = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
    text = verdicts[hiding["verdict"]]
    axes.text(0.98, 0.97, text, ha="right", va="top", transform=axes.transAxes, bbox=box)


def draw(data: Data) -> Figure:
    runs = data.runs()
    figure, parts = style.titled_rows([run.title for run in runs], [2.9] * len(runs))
    rows = [
        part.subplots(1, len(ACTIVITIES) + bool(run.summary["devices"]))
        for part, run in zip(parts, runs, strict=True)
    ]
    tallest: dict[int, float] = {}
    for row, run in zip(rows, runs, strict=True):
        heights = [
            draw_activity(axes, run, name) for axes, name in zip(row, ACTIVITIES, strict=False)
        ]
        if run.summary["devices"]:
            heights.append(draw_devices(row[-1], run))
        n = run.summary["result"]["n"]
        tallest[n] = max(tallest.get(n, 1e-6), *heights)
        mark_crossover(row[0], run)
    for row, run in zip(rows, runs, strict=True):
        for axes in row:
            axes.set_ylim(0, 1.15 * tallest[run.summary["result"]["n"]])
    handles = [
        Patch(color="#444444", linewidth=0, label="solid: exposed"),
        Patch(color="#444444", linewidth=0, alpha=PALE, label="pale: hidden, others compute"),
    ]
    if any(run.summary["hiding"]["crossover_step"] is not None for run in runs):
        handles.append(Line2D([], [], label="lookahead stops hiding the panel", **CROSSOVER))
    style.legend_below(figure, handles)
    return figure
