"""`make bench`, at a tiny size: its arithmetic, never its speed."""

import json
import statistics
import subprocess
import sys

from programs import BUILD, ROOT
from pytest import approx


def test_ratios_are_taken_within_rounds(tmp_path):
    """Our own xhpl stands in for the other one."""
    command = [sys.executable, ROOT / "experiments/bench/bench.py", "--build", BUILD, "-N", "200"]
    command += ["--rounds", "2", "--grids", "1x1", "--dgemm-edge", "300", "--json", "out.json"]
    command += ["--xhpl", BUILD / "bin" / "xhpl", "--xhpl-settings", "32", "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    dgemm, ours, *peers = json.loads((tmp_path / "out.json").read_text())["rows"]
    assert [peer["name"] for peer in peers] == ["OpenBLAS dgesv", "other xhpl"]
    for row in (dgemm, *peers):
        pairs = zip(ours["gflops"], row["gflops"], strict=True)
        assert row["ours_over_it"] == approx(statistics.median(a / b for a, b in pairs))
    assert f"{ours['untimed_share']:.1%} of the solve" in done.stdout
