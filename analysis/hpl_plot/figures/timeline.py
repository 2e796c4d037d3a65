"""What each thread did, and when."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from .. import MissingData, Refusal, style, tables
from ..sources import Data, Run
from ..tables import Numbers

TITLE = "Timeline"
HOW_TO_READ = (
    "One row for each thread and device queue, coloured by phase. Grey is time without work. "
    "With lookahead, an orange panel in one row lies alongside work in the others."
)

# Beyond this many, phases are narrower than a pixel, and are drawn as shares of slices of time.
RECTANGLE_LIMIT = 3000
SLICES = 500
ROW_FILL = 0.86
LABEL_LIMIT = 32

Location = tuple[int, int]


@dataclass
class Chart:
    """Times are in seconds from the start of the solve."""

    rows: list[Location]
    names: list[str]
    window: tuple[float, float]
    spans: dict[tuple[int, str], Numbers]  # By row and phase: begin and end, in order of time.
    step_ends: dict[int, float]


def read_spans(run: Run) -> dict[tuple[Location, str], Numbers]:
    """By location and phase: begin, end and step."""
    path = run.directory / "events.csv"
    columns = ("kind", "rank", "thread", "region", "begin_ns", "end_ns", "step")
    found: dict[tuple[str, str, str], array[float]] = defaultdict(lambda: array("d"))
    with tables.reading(path, "a table of hpl-trace"):
        for kind, rank, thread, phase, begin, end, step in tables.rows(path, run.index, *columns):
            if kind == "phase":
                found[rank, thread, phase].extend((float(begin), float(end), float(step or -1)))
    if not found:
        raise MissingData(
            f"{run.name} has no phase events; give the trace itself, or export it with "
            "--events phases."
        )
    origin = np.array([run.summary["solve_begin_ns"]] * 2 + [0])
    return {
        ((int(rank), int(thread)), phase): (np.reshape(values, (-1, 3)) - origin) / (1e9, 1e9, 1)
        for (rank, thread, phase), values in found.items()
        if phase in run.summary["phases"]
    }


def zoom_window(run: Run, spans: Numbers, steps: range) -> tuple[float, float]:
    inside = spans[(spans[:, 2] >= steps.start) & (spans[:, 2] < steps.stop)]
    if len(inside) == 0:
        last = int(spans[:, 2].max())
        raise Refusal(f"--steps starts at {steps.start}, but {run.name} has steps 0 to {last}")
    return inside[:, 0].min(), inside[:, 1].max()


def lanes_of(run: Run, used: set[Location]) -> dict[Location, str]:
    """All threads of the teams, and the other lanes that did something."""
    path = run.directory / "locations.csv"
    with tables.reading(path, "a table of hpl-trace"):
        return {
            (int(rank), int(lane)): name if run.from_log else f"rank {rank}, {name}"
            for rank, lane, kind, name in tables.rows(
                path, run.index, "rank", "thread", "kind", "name"
            )
            if kind == "team" or (int(rank), int(lane)) in used
        }


def chart_of(run: Run, steps: range | None) -> Chart:
    spans = read_spans(run)
    window = (0.0, run.elapsed_seconds)
    if steps:
        window = zoom_window(run, np.concatenate(list(spans.values())), steps)
    lanes = lanes_of(run, {location for location, _ in spans})
    rows = list(lanes)
    row_of = {location: row for row, location in enumerate(rows)}
    visible = {}
    for (location, phase), times in spans.items():
        clipped = times[:, :2].clip(*window)
        if (shown := clipped[:, 1] > clipped[:, 0]).any():
            visible[row_of[location], phase] = clipped[shown]
    table = run.steps("end_ns")
    ends = np.maximum.accumulate(table["end_ns"] - run.summary["solve_begin_ns"]) / 1e9
    return Chart(
        rows,
        list(lanes.values()),
        window,
        visible,
        dict(zip(map(int, table["step"]), ends, strict=True)),
    )


def slice_shares(times: Numbers, edges: Numbers) -> Numbers:
    """The share of each slice of time that the spans cover."""
    after = np.cumsum(times[:, 1] - times[:, 0])
    covered = np.column_stack([np.append(0, after[:-1]), after])
    shares: Numbers = np.diff(np.interp(edges, times.ravel(), covered.ravel())) / np.diff(edges)
    return shares


def draw_slices(axes: Axes, chart: Chart, scale: float) -> None:
    """Stacks the phases within each slice, so that many short ones keep their share of ink."""
    levels = max(1, min(40, 1200 // len(chart.rows)))
    gap = round(levels * (1 / ROW_FILL - 1))
    heights = ((np.arange(levels)[::-1] + 0.5) / levels)[:, np.newaxis]
    edges = np.linspace(*chart.window, SLICES + 1)
    image = np.ones((len(chart.rows), levels + gap, SLICES, 3), dtype=np.float32)
    bands = image[:, gap // 2 : gap // 2 + levels]
    bands[:] = to_rgb(style.colour("idle"))
    filled = np.zeros((len(chart.rows), SLICES))
    for phase in style.in_order(phase for _, phase in chart.spans):
        for row in range(len(chart.rows)):
            if (row, phase) in chart.spans:
                top = filled[row] + slice_shares(chart.spans[row, phase], edges)
                bands[row][(heights >= filled[row]) & (heights < top)] = to_rgb(style.colour(phase))
                filled[row] = top
    extent = (edges[0] * scale, edges[-1] * scale, len(chart.rows) - 0.5, -0.5)
    axes.imshow(image.reshape(-1, SLICES, 3), extent=extent, aspect="auto", interpolation="none")


def draw_rectangles(axes: Axes, chart: Chart, scale: float) -> None:
    idle = {(row, "idle"): np.array([chart.window]) for row in range(len(chart.rows))}
    for (row, phase), times in {**idle, **chart.spans}.items():
        bars = np.column_stack([times[:, 0], times[:, 1] - times[:, 0]]) * scale
        place = (row - ROW_FILL / 2, ROW_FILL)
        axes.broken_barh(bars, place, facecolor=style.colour(phase), linewidth=0, label=phase)


def label_rows(axes: Axes, chart: Chart) -> None:
    rows = chart.rows
    marked = list(range(len(rows)))
    if len(rows) > LABEL_LIMIT and rows[0][0] != rows[-1][0]:
        marked = [row for row in marked if rows[row][1] == 0]
    marked = marked[:: math.ceil(len(marked) / LABEL_LIMIT)]
    axes.set_yticks(marked, [style.plain(chart.names[row]) for row in marked])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def label_steps(axes: Axes, chart: Chart, scale: float, seconds_across: float) -> None:
    marks: dict[int, float] = {}
    free_from = chart.window[0]
    for step, end in chart.step_ends.items():
        if free_from <= end <= chart.window[1]:
            marks[step] = end * scale
            free_from = end + seconds_across * max(3, len(str(step)) + 2) / 90
    top = axes.secondary_xaxis("top")
    top.set_xticks(list(marks.values()), [str(step) for step in marks])
    top.set_xlabel("end of step", fontsize=8)
    top.tick_params(labelsize=8)


def draw(data: Data) -> Figure:
    charts = [chart_of(run, data.steps) for run in data.runs()]
    heights = [1.3 + min(0.36 * len(chart.rows), 6) for chart in charts]
    figure, parts = style.titled_rows([run.title for run in data.runs()], heights)
    # Runs of one problem share a scale, so that the shorter looks shorter.
    orders = [run.summary["result"]["n"] for run in data.runs()]
    longest: dict[int, float] = defaultdict(float)
    for n, chart in zip(orders, charts, strict=True):
        longest[n] = max(longest[n], chart.window[1] - chart.window[0])
    for part, chart, n, run in zip(parts, charts, orders, data.runs(), strict=True):
        axes = part.subplots()
        begin, across = chart.window[0], longest[n]
        scale, unit = (1e3, "ms") if begin + across < 1 else (1.0, "s")
        label = f"time since the solve began ({unit})"
        if run.from_log:
            label += "; laid out from the log's durations"
        if sum(len(times) for times in chart.spans.values()) <= RECTANGLE_LIMIT:
            draw_rectangles(axes, chart, scale)
        else:
            draw_slices(axes, chart, scale)
            label += "; phases are stacked by their share of each slice, --steps zooms in"
        axes.set(xlim=(begin * scale, (begin + across) * scale), xlabel=label)
        label_rows(axes, chart)
        label_steps(axes, chart, scale, across)
    style.phase_legend(figure, ["idle", *(phase for c in charts for _, phase in c.spans)])
    return figure
