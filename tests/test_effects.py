"""Options that leave the answer as it is, each seen by what it does change."""

import re
from pathlib import Path

import pytest
from programs import run, solve
from test_dgemm_bench import SMALL, bench
from test_solver import traced
from watching import sets, solving

STREAMED = ["--backend", "sim", "--residency", "host", "--threads", 1]


def flags(text):
    return ["--set", f"HPL_PARAMDEFS={text}"]


@pytest.mark.parametrize(
    ("given", "edge"), [("-h 2048", 512), ("-h 2048 -l 0", 2048), ("-H 96", 96)]
)
def test_the_edge_of_the_tiles(tmp_path, given, edge):
    options = ["-N", 700, "--nb", 100, *STREAMED, *sets(GPU_NOT_QUIET=1), *flags(given)]
    assert re.search(r"edge (\d+)", run("xhpl", *options, cwd=tmp_path).stderr)[1] == str(edge)


@pytest.mark.parametrize(
    ("given", "busy"), [("-Y 2", [True, True]), ("-Ya 1", [True, False, False])]
)
def test_how_many_devices_are_opened_and_take_tiles(tmp_path, given, busy):
    devices = bench(tmp_path, *SMALL, *given.split(), devices=3)["summary"]["devices"]
    assert [device["kernel_flops"] > 0 for device in devices] == busy


def test_the_staged_split_and_a_slow_cpu_set_the_share(tmp_path):
    options = ["-N", 500, "--nb", 100, *STREAMED]
    (staged,) = solve(tmp_path, *options, *sets(SPLIT="staged", TUNE0=1, TUNE1=4))["runs"]
    assert staged["requested_share"] == pytest.approx(0.25) and staged["device_share"] <= 0.25
    (slow,) = solve(tmp_path, *options, "--ratio", 0.25, *flags("-S -Ca 9999"))["runs"]
    assert slow["device_share"] == 1


@pytest.mark.parametrize(("given", "count"), [("-z 0", 0), ("-= 3", 3), ("-= 3 -Z", 4)])
def test_the_threads_that_merge(tmp_path, given, count):
    done = run("xhpl", "-N", 99, *STREAMED, *flags(f"-Oc 0 -ts {given}"), cwd=tmp_path)
    assert len(set(re.findall(r"merger \S+", done.stderr))) == count


@pytest.mark.parametrize(
    ("queueing", "for_kernels", "shared"),
    [("round-robin", 3, 3), ("dedicated", 1, 0), ("multi", 3, 0)],
)
def test_the_queues_of_a_tiles_stages(tmp_path, queueing, for_kernels, shared):
    options = ["-N", 300, "--nb", 50, *STREAMED, "--ratio", 1, *sets(TILE=64, QUEUEING=queueing)]
    spans = [span for span in traced(tmp_path, *options) if span.thread >= 2]
    kernels, uploads = (
        {s.thread for s in spans if s.name == name} for name in ("update", "upload")
    )
    assert (len(kernels), len(kernels & uploads)) == (for_kernels, shared)


@pytest.mark.parametrize(
    ("given", "calls"),
    [
        ({"CALDGEMM_ASYNC_FACT_FIRST": 1}, {("panel", 0, "dgemm"), ("panel", 0, "dtrsm")}),
        ({"CALDGEMM_ASYNC_FACT_FIRST": 1, "SIDE_QUEUE": 1}, {("panel", 0, "dgemm")}),
        ({"CALDGEMM_ASYNC_FACT_DTRSM": 99, "PARAMDEFS": "-Oa -Od"}, {("panel", 2, "dtrsm")}),
        ({"CALDGEMM_ASYNC_DTRSM": 999, "CALDGEMM_ASYNC_DTRSM_MIN_NB": 65}, set()),
    ],
)
def test_what_the_side_queue_takes(tmp_path, given, calls):
    options = ["-N", 192, "--nb", 64, *STREAMED, "--ratio", 0, *flags("-Or 16 -Os 16")]
    spans = traced(tmp_path, *options, *sets(**given))
    aside = [s for s in spans if s.thread >= 2 and s.name in ("dgemm", "dtrsm")]
    assert {(s.parents[-1].name, s.parents[-1].values["step"], s.name) for s in aside} == calls


def test_the_shape_of_the_messages(tmp_path):
    def count(name, *options):
        arguments = ["-N", 96, "--nb", 32, "-P", "3,1", "-Q", "1,2", "--bcast", 6, *options]
        solve(tmp_path, *arguments, *sets(TRACE_LEVEL="calls"), "--trace", name, ranks=3)
        verdict = run("hpl-trace", "check", tmp_path / name).stdout
        return list(map(int, re.search(r"messages: (\d+), collectives: (\d+)", verdict).groups()))

    exchange = count("exchange", "--swap-threshold", 999)
    long = count("long", "--swap-threshold", 0)
    uneven = count("uneven", "--swap-threshold", 0, "--equil", 0, *sets(MAX_MPI_BCAST_SIZE=500))
    assert exchange[0] < uneven[0] < long[0]
    assert exchange[1] == long[1] < uneven[1]


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="needs THP")
@pytest.mark.parametrize("huge", [0, 1])
def test_huge_pages_are_asked_for(tmp_path, huge):
    with solving(tmp_path, "--residency", "host", "--ratio", 1, *sets(HUGE_TABLES=huge)) as job:
        assert bool(re.search(r"VmFlags:.* hg", job.proc("smaps"))) == bool(huge)


def test_a_ranks_own_speed_and_messages(tmp_path):
    (tmp_path / "HPL-GPU.conf").write_text("!#1 HPL_NODE_SPEED: 0.25\n!#1 HPL_DEVICE_AWARE_MPI\n")
    results = solve(tmp_path, "-N", 99, "--nb", 9, "-Q", 2, "--backend", "sim", ranks=2)
    assert results["runs"][0]["column_shares"] == [0.8, 0.2]
    assert [each["direct_messages"] for each in results["environment"]["devices"]] == [False, True]
