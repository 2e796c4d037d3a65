"""The programs that the benchmark times, each reduced to a function that returns one rate."""

import itertools
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

BLOCK_SIZES = (128, 192, 256, 384)


class BenchError(Exception):
    """A contender could not be run, or gave a wrong answer."""


@dataclass(frozen=True)
class Timing:
    gflops: float
    peak_bytes: int  # Of all ranks, taking each to be as large as the largest.
    untimed_share: float | None = None  # Generation and verification, over the solve.


@dataclass(frozen=True)
class Grid:
    p: int
    q: int

    def __str__(self) -> str:
        return f"{self.p}x{self.q}"

    @property
    def ranks(self) -> int:
        return self.p * self.q


ALONE = Grid(1, 1)


@dataclass(frozen=True)
class Contender:
    name: str
    grid: Grid
    settings: str
    run: Callable[[], Timing]


@dataclass(frozen=True)
class Bench:
    build: Path
    cores: int
    n: int

    def launch(self, command: Sequence[object], grid: Grid, directory: str) -> tuple[str, int]:
        """Runs a command on all the cores; returns its output and its peak memory."""
        threads = str(self.cores // grid.ranks)
        launcher = ["mpirun", "-np", str(grid.ranks), "--map-by", f"slot:PE={threads}"]
        words = (launcher if grid.ranks > 1 else []) + [str(word) for word in command]
        environment = {
            **os.environ,
            **{f"{library}_NUM_THREADS": threads for library in ("OPENBLAS", "OMP", "MKL")},
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        }
        log = Path(directory) / "output"
        with log.open("w") as stream:
            process = subprocess.Popen(
                words, cwd=directory, env=environment, stdout=stream, stderr=subprocess.STDOUT
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        output = log.read_text(errors="replace")
        if process.returncode != 0:
            raise BenchError(
                f"{' '.join(words)} exited with {process.returncode}:\n{output[-2000:]}"
            )
        return output, usage.ru_maxrss * 1024 * grid.ranks

    def ours(self, grid: Grid, name: str = "HPLscope", options: Sequence[str] = ()) -> Contender:
        def run() -> Timing:
            with tempfile.TemporaryDirectory() as directory:
                command = [self.build / "bin" / "xhpl", "-N", self.n, "-P", grid.p, "-Q", grid.q]
                command += ["--backend", "cpu", "--json", "results.json", *options]
                _, peak = self.launch(command, grid, directory)
                (entry,) = json.loads((Path(directory) / "results.json").read_text())["runs"]
            untimed = entry["generation_seconds"] + entry["verification_seconds"]
            return Timing(entry["gflops"], peak, untimed / entry["seconds"])

        return Contender(name, grid, " ".join(options) or "defaults", run)

    def library(
        self, name: str, grid: Grid, settings: str, *arguments: object, variable: str = ""
    ) -> Contender:
        command = [*(["env", variable] if variable else []), self.build / "bench" / "peers"]

        def run() -> Timing:
            with tempfile.TemporaryDirectory() as directory:
                output, peak = self.launch([*command, *arguments], grid, directory)
            return Timing(float(output.split()[-1]), peak)

        return Contender(name, grid, settings, run)

    def mkl(self, library: str) -> list[Contender]:
        """With its threads bound and free."""
        return [
            self.library(
                "MKL dgesv", ALONE, f"huge pages, {bind}", "dgesv", self.n, library, variable=bind
            )
            for bind in ("OMP_PROC_BIND=true", "OMP_PROC_BIND=false")
        ]

    def scalapack(self, library: str, grid: Grid) -> list[Contender]:
        return [
            self.library(
                "ScaLAPACK pdgesv", grid, f"NB={nb}", "pdgesv", self.n, nb, grid.p, grid.q, library
            )
            for nb in (64, *BLOCK_SIZES[:-1])
        ]

    def other_xhpl(self, path: Path, grid: Grid) -> list[Contender]:
        """The configurations among which another xhpl's best is sought."""
        return [
            self.xhpl_with(path, grid, nb, depth, transposed)
            for nb, depth, transposed in itertools.product(BLOCK_SIZES, (0, 1), (True, False))
            if depth == 0 or grid.q > 1  # With one process column, netlib has nothing to overlap.
        ]

    def xhpl_with(self, path: Path, grid: Grid, nb: int, depth: int, transposed: bool) -> Contender:
        # Its check is left out: it is outside the time, and only lengthens the benchmark.
        form = 0 if transposed else 1
        lines = ["", "", "HPL.out", 6, 1, self.n, 1, nb, 0, 1, grid.p, grid.q, -1, 1, 2, 1, 4, 1, 2]
        lines += [1, 1, 1, 1, 1, depth, 2, 64, form, form, 1, 8]

        def run() -> Timing:
            with tempfile.TemporaryDirectory() as directory:
                (Path(directory) / "HPL.dat").write_text("".join(f"{line}\n" for line in lines))
                output, peak = self.launch([path], grid, directory)
            found = re.search(r"^W[RC]\S+(?:\s+\d+){4}\s+\S+\s+(\S+)", output, re.MULTILINE)
            if not found:
                raise BenchError(f"{path} printed no result:\n{output[-2000:]}")
            return Timing(float(found[1]), peak)

        forms = "transposed" if transposed else "plain"
        return Contender("other xhpl", grid, f"NB={nb} depth={depth} {forms}", run)
