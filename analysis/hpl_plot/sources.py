"""The sources of a command line, as the runs and replays that figures draw."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import MissingData, Refusal, tables
from .tables import Json

# More than this do not fit one legible figure.
RUN_LIMIT = 6


@dataclass
class Run:
    directory: Path  # Of its tables.
    summary: Json  # Its entry in summary.json.
    missing_counters: dict[str, str]
    name: str  # Tells it from the other runs.

    @property
    def index(self) -> int:
        return int(self.summary["run"])

    @property
    def simulated(self) -> bool:
        return bool(self.summary["result"].get("simulated"))

    @property
    def failed(self) -> bool:
        return bool(self.summary["result"]["status"] == "failed")

    @property
    def title(self) -> str:
        mark = "  UNOFFICIAL" if self.summary["result"].get("unofficial") else ""
        marks = ("  SIMULATED" if self.simulated else mark) + ("  FAILED" if self.failed else "")
        return f"{self.summary['label']}  ({self.name}){marks}"

    @property
    def paused_seconds(self) -> float:
        return float(self.summary.get("paused_seconds", 0))

    @property
    def elapsed_seconds(self) -> float:
        """From the start of the solve to its end, on the clock of the events."""
        return float(self.summary["solve_seconds"]) + self.paused_seconds

    @property
    def from_log(self) -> bool:
        return bool(self.summary["result"].get("from_log"))

    def steps(self, *columns: str) -> dict[str, tables.Numbers]:
        table = tables.numbers(self.directory / "steps.csv", self.index, "step", *columns)
        if len(table["step"]) == 0:
            raise MissingData(f"{self.name} has no steps; record a solve with xhpl --trace DIR.")
        return table


@dataclass
class Trace:
    name: str
    environment: Json
    runs: list[Run]


@dataclass
class Call:
    kernel: str
    recorded_seconds: float
    replayed_seconds: float


@dataclass
class Sweep:
    settings: list[str]
    seconds: dict[tuple[str, ...], list[float]]  # By their values: median, fastest and slowest.


@dataclass
class Meter:
    name: str
    times: tables.Numbers  # Since 1970.
    watts: tables.Numbers  # Up to each time.


@dataclass
class Replay:
    name: str
    calls: list[Call]
    simulated: bool
    sweep: Sweep | None


@dataclass
class Data:
    traces: list[Trace] = field(default_factory=list)
    replays: list[Replay] = field(default_factory=list)
    meters: list[Meter] = field(default_factory=list)
    chosen: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    steps: range | None = None  # The timeline's zoom.

    def runs(self) -> list[Run]:
        if not self.chosen:
            raise MissingData("No source holds a traced solve; record one with xhpl --trace DIR.")
        return self.chosen


def read_meter(path: Path, name: str) -> Meter:
    with tables.reading(path, "a power meter's file"):
        lines = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        if len(lines) < 3:
            raise ValueError("it has fewer than three samples")
        whole = lines if len(lines[-1]) == len(lines[0]) else lines[:-1]  # A meter is just killed.
        table = np.array(whole, dtype=np.float64)
        times, periods = table[:, 0], table[:, 2::2]
        paired = table.shape[1] % 2 and np.allclose(
            np.median(periods, 0), np.median(np.diff(times)), 0.1
        )
        known = table.shape[1] == 2 or (periods.size and paired)
        if not (known and np.isfinite(table).all() and (np.diff(times) > 0).all()):
            raise ValueError(
                "expected rising times, each with watts, or with watts and seconds of each channel"
            )
    return Meter(name, times, table[:, 1::2].sum(axis=1))


def read_sweep(sweep: Json) -> Sweep:
    times = ("replayed_seconds", "fastest_seconds", "slowest_seconds")
    seconds = {
        tuple(str(point[name]) for name in sweep["settings"]): [float(point[key]) for key in times]
        for point in sweep["points"]
    }
    return Sweep(list(map(str, sweep["settings"])), seconds)


def is_json(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")


def read_replay(path: Path, name: str) -> Replay:
    with tables.reading(path, "a trace, its tables, or the JSON of hpl-replay run"):
        document = tables.read_json(path)
        if "runs" in document and "calls" not in document:
            raise Refusal(f"{path} holds results only; give the directory of xhpl --trace DIR")
        calls = [
            Call(str(c["kernel"]), float(c["recorded_seconds"]), float(c["replayed_seconds"]))
            for c in document["calls"]
        ]
        sweep = read_sweep(document["sweep"]) if "sweep" in document else None
        return Replay(name, calls, bool(document.get("simulated")), sweep)


def read_trace(directory: Path, name: str) -> Trace:
    path = directory / "summary.json"
    with tables.reading(path, "a summary of hpl-trace"):
        summary = tables.read_json(path)
        runs = [
            Run(directory, entry, summary["missing_counters"], f"{name}, run {entry['run']}")
            for entry in summary["runs"]
        ]
        if len(runs) == 1:
            runs[0].name = name
        return Trace(name, summary["environment"] or {}, runs)


def solved_runs(trace: Trace, wanted: list[int] | None) -> list[Run]:
    solved = {run.index: run for run in trace.runs if run.summary["traced"]}
    for index in wanted or []:
        if index not in solved:
            held = (
                f"its solves are runs {min(solved)} to {max(solved)}" if solved else "it has none"
            )
            raise Refusal(f"--run {index}: {trace.name} holds no such solve; {held}")
    return [solved[index] for index in wanted or solved]


def choose_runs(data: Data, wanted: list[int] | None) -> None:
    if wanted and not data.traces:
        raise Refusal("--run chooses among the runs of a trace, and no source is a trace")
    groups = [runs for trace in data.traces if (runs := solved_runs(trace, wanted))]
    data.chosen = [run for runs in groups for run in runs]
    if len(data.chosen) > RUN_LIMIT and not wanted and len(groups) <= RUN_LIMIT:
        data.notes.append(
            f"Of {len(data.chosen)} runs, only the fastest of each trace is drawn; "
            "--run LIST chooses others."
        )
        data.chosen = [
            max(runs, key=lambda r: (not r.failed, r.summary["achieved_gflops"])) for runs in groups
        ]
    if len(data.chosen) > RUN_LIMIT:
        raise Refusal(f"{len(data.chosen)} runs were chosen, and a figure holds {RUN_LIMIT}")


def short_names(paths: list[Path]) -> list[str]:
    """The last part of each path, or all of it where that would not tell them apart."""
    names = [(path.parent if path.suffix == ".otf2" else path).resolve().name for path in paths]
    return names if len(set(names)) == len(names) else [str(path) for path in paths]


def load(paths: list[Path], scratch: Path, wanted: list[int] | None, with_phases: bool) -> Data:
    data = Data()
    for number, (path, name) in enumerate(zip(paths, short_names(paths), strict=True)):
        if path.suffix == ".power":
            data.meters.append(read_meter(path, name))
        elif path.is_file() and is_json(path):
            data.replays.append(read_replay(path, name))
        elif (path / "steps.csv").is_file() and not (path / "traces.otf2").exists():
            data.traces.append(read_trace(path, name))
        else:
            tables.export(path, scratch / str(number), with_phases)
            data.traces.append(read_trace(scratch / str(number), name))
    choose_runs(data, wanted)
    return data
