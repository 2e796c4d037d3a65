"""Where results go."""

import json
import os
import subprocess

import pytest
from programs import BUILD, MPI_ENVIRONMENT, run, solve


def shell(directory, command):
    """Runs a command line in which $0 is xhpl."""
    how = {"cwd": directory, "env": os.environ | MPI_ENVIRONMENT, "timeout": 60}
    words = ["sh", "-c", command, BUILD / "bin" / "xhpl"]
    return subprocess.run(words, capture_output=True, text=True, **how)


def test_the_text_goes_where_it_is_sent_and_repeats_the_hints(tmp_path):
    done = run("xhpl", "-N", 9, "--output", "stderr", "--l1-form", 1, cwd=tmp_path)
    assert done.stdout == ""
    assert "L1     : no-transposed form\nU      : transposed form\n" in done.stderr
    assert run("xhpl", "-N", 9, "--output-file", "o", "--u-form", 1, cwd=tmp_path).stdout == ""
    assert "U      : no-transposed form\n" in (tmp_path / "o").read_text()


def test_a_pipe_gets_one_document(tmp_path):
    done = shell(tmp_path, 'mkfifo pipe; "$0" -N 9,8 --json pipe >text & cat pipe; wait $!')
    assert (done.returncode, len(json.loads(done.stdout)["runs"])) == (0, 2)


def test_the_file_of_stdout_is_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to("/proc/self/fd/1")
    assert shell(tmp_path, '"$0" -N 9 --json link >both').returncode == 0
    text, brace, rest = (tmp_path / "both").read_text().partition("{")
    assert "End of Tests." in text and len(json.loads(brace + rest)["runs"]) == 1
    assert (tmp_path / "link").is_symlink()


@pytest.mark.parametrize("closing", [">&-", "<&- >&-"])
def test_a_closed_stdout_is_an_error(tmp_path, closing):
    done = shell(tmp_path, f'"$0" -N 9 {closing}')
    assert done.returncode == 2 and "cannot write the results" in done.stderr


def test_runs_that_are_saved_in_batches_are_all_there(tmp_path):
    sizes = ",".join(map(str, range(1, 12)))
    assert len(solve(tmp_path, "-N", sizes, "--nb", sizes, "--threads", 1)["runs"]) == 121


def test_an_old_trace_keeps_its_results(tmp_path):
    command = ["xhpl", "-N", 9, "--trace", "trace", "--json", "json", "--output-file", "text"]
    run(*command, cwd=tmp_path)
    before = [(tmp_path / name).read_text() for name in ("json", "text")]
    assert "already exists" in run(*command, cwd=tmp_path, expect=2).stderr
    assert [(tmp_path / name).read_text() for name in ("json", "text")] == before


def test_dgemm_bench_takes_the_same_care(tmp_path):
    command = ["dgemm_bench", "-c", "-q", "-5", "-m", 9, "-n", 9, "-w", 9, "--trace", "t", "--json"]
    assert len(json.loads(run(*command, "/proc/self/fd/1", cwd=tmp_path).stdout)["runs"]) == 1
    run(*command, "json", cwd=tmp_path, expect=2)
    assert not (tmp_path / "json").exists()
