"""Interleaves HPLscope with its peers on this machine's cores, and reports median ratios.

Single timings mislead on a shared machine, so each ratio is taken within one round."""

import argparse
import json
import os
import random
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from contenders import ALONE, Bench, BenchError, Contender, Grid, Timing

FINALISTS = 3
FINAL_ROUNDS = 2
TRACE_CASES = {
    "traced, phases": ["--set", "HPL_TRACE_LEVEL=phases"],
    "traced, kernels": [],
    "traced, everything": ["--set", "TRACE_CALLS", "--set", "HPL_DETAILED2_TIMING"],
}


def interleave(contenders: Sequence[Contender], rounds: int) -> list[list[Timing]]:
    """Each contender's timings, by round. The order changes from round to round."""
    timings: list[list[Timing]] = [[] for _ in contenders]
    for number in range(rounds):
        for index in random.Random(number).sample(range(len(contenders)), len(contenders)):
            contender = contenders[index]
            timings[index].append(contender.run())
            label = f"{contender.name} {contender.grid} ({contender.settings})"
            print(f"  {label}: {timings[index][-1].gflops:.1f} Gflops", file=sys.stderr)
    return timings


def median_rate(timings: Sequence[Timing]) -> float:
    return statistics.median(timing.gflops for timing in timings)


def best_of(candidates: Sequence[Contender]) -> Contender:
    """One run of each, then some more of the fastest few."""
    first = interleave(candidates, 1)
    ranked = sorted(range(len(candidates)), key=lambda i: -median_rate(first[i]))[:FINALISTS]
    again = interleave([candidates[i] for i in ranked], FINAL_ROUNDS)
    rates = [median_rate(first[i] + more) for i, more in zip(ranked, again, strict=True)]
    return candidates[ranked[rates.index(max(rates))]]


def ratios(ours: Sequence[Timing], theirs: Sequence[Timing]) -> list[float]:
    return [a.gflops / b.gflops for a, b in zip(ours, theirs, strict=True)]


def untimed_share(timings: Sequence[Timing]) -> float | None:
    shares = [timing.untimed_share for timing in timings if timing.untimed_share is not None]
    return statistics.median(shares) if shares else None


def choose_contenders(bench: Bench, options: argparse.Namespace) -> list[Contender]:
    """The first is the DGEMM against which all are measured."""
    edge = options.dgemm_edge
    contenders = [bench.library("OpenBLAS dgemm", ALONE, f"{edge}x{edge}x384", "dgemm", edge)]
    contenders += [bench.ours(grid) for grid in options.grids]
    if options.traces:
        contenders += [
            bench.ours(options.grids[0], name, ["--trace", "trace", *more])
            for name, more in TRACE_CASES.items()
        ]
    if not options.no_dgesv:
        contenders.append(bench.library("OpenBLAS dgesv", ALONE, "huge pages", "dgesv", bench.n))
    if options.mkl:
        contenders.append(best_of(bench.mkl(options.mkl)))
    for grid in options.grids:
        if options.xhpl and options.xhpl_settings:
            nb, depth = options.xhpl_settings
            contenders.append(bench.xhpl_with(options.xhpl.resolve(), grid, nb, depth, True))
        elif options.xhpl:
            contenders.append(best_of(bench.other_xhpl(options.xhpl.resolve(), grid)))
        if options.scalapack and grid.ranks > 1:
            contenders.append(best_of(bench.scalapack(options.scalapack, grid)))
    return contenders


def summarise(
    n: int, contenders: Sequence[Contender], timings: Sequence[Sequence[Timing]]
) -> list[dict[str, object]]:
    """Prints the table and returns its rows."""
    ours = {c.grid: t for c, t in zip(contenders, timings, strict=True) if c.name == "HPLscope"}
    print(f"\nN = {n}: medians of {len(timings[0])} interleaved rounds")
    print(
        f"{'':20}{'grid':>5}{'Gflops':>8}{'of DGEMM':>10}{'ours / it':>11}"
        f"{'(range)':>14}{'peak MB':>9}  settings"
    )
    rows: list[dict[str, object]] = []
    for contender, own in zip(contenders, timings, strict=True):
        share = statistics.median(ratios(own, timings[0]))
        lead = ratios(ours.get(contender.grid, next(iter(ours.values()))), own)
        peak = max(timing.peak_bytes for timing in own)
        spread = f"({min(lead):.2f}-{max(lead):.2f})"
        print(
            f"{contender.name:20}{contender.grid!s:>5}{median_rate(own):8.1f}{share:10.3f}"
            f"{statistics.median(lead):11.3f}{spread:>14}{peak / 1e6:9.0f}  {contender.settings}"
        )
        rows.append(
            {
                "n": n,
                "name": contender.name,
                "grid": str(contender.grid),
                "settings": contender.settings,
                "gflops": [timing.gflops for timing in own],
                "share_of_dgemm": share,
                "ours_over_it": statistics.median(lead),
                "peak_bytes": peak,
                "untimed_share": untimed_share(own),
            }
        )
    for own_grid, own in ours.items():
        print(f"Generation and verification on {own_grid}: {untimed_share(own):.1%} of the solve.")
    matrix = 8 * n * n / 1e6
    print(f"The matrix has {matrix:.0f} MB; our memory target is {1.1 * matrix + 150:.0f} MB.")
    return rows


def usable_cores() -> int:
    """Cores rather than hardware threads, as xhpl counts them."""
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({Path(siblings.format(cpu)).read_text() for cpu in os.sched_getaffinity(0)})


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def grid(text: str) -> Grid:
    p, q = text.split("x")
    return Grid(positive(p), positive(q))


def parse_options() -> argparse.Namespace:
    cores = usable_cores()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("-N", dest="orders", type=positive, nargs="+", default=[8000])
    parser.add_argument("--rounds", type=positive, default=7)
    parser.add_argument(
        "--grids", type=grid, nargs="+", default=[ALONE, Grid(1, 2)][:cores], metavar="PxQ"
    )
    parser.add_argument("--xhpl", type=Path, help="another xhpl; its best settings are searched")
    parser.add_argument(
        "--xhpl-settings", type=int, nargs=2, metavar=("NB", "DEPTH"), help="skip that search"
    )
    parser.add_argument("--mkl", metavar="LIBRARY", help="the path of libmkl_rt.so")
    parser.add_argument("--scalapack", metavar="LIBRARY", help="such as libscalapack-openmpi.so")
    parser.add_argument("--dgemm-edge", type=positive, default=6000, metavar="M")
    parser.add_argument("--no-dgesv", action="store_true", help="leave OpenBLAS's solver out")
    parser.add_argument("--traces", action="store_true", help="also time the cost of tracing")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    if any(cores % each.ranks for each in options.grids):
        parser.error(f"each grid's ranks must divide the {cores} cores")
    return options


def main() -> int:
    options = parse_options()
    rows: list[dict[str, object]] = []
    try:
        for n in options.orders:
            contenders = choose_contenders(
                Bench(options.build.resolve(), usable_cores(), n), options
            )
            rows += summarise(n, contenders, interleave(contenders, options.rounds))
        if options.json:
            options.json.write_text(json.dumps({"format_version": 1, "rows": rows}, indent=1))
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
