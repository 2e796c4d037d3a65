"""xhpl's input, seen through dry runs. unit/test_input.c and unit/test_hpl_dat.c have more."""

import itertools

import pytest
from programs import PUBLIC, ROOT, run, solve

SAMPLE = ROOT / "data" / "HPL.dat"

# By file number: how many runs, and the first one's N, NB, P and Q.
ACCEPTED = {
    "01": (864, 29, 1, 2, 2),
    "02": (1, 70717, 256, 8, 12),
    "03": (1, 80000, 192, 1, 1),
    "04": (1, 1000, 192, 1, 1),
    "06": (1, 430080, 456, 8, 8),
    "08": (1, 200960, 288, 4, 2),
    "10": (30, 121600, 192, 4, 1),
    "11": (1, 92800, 1024, 1, 1),
    "13": (1, 45312, 384, 1, 1),
    "14": (1, 5786112, 384, 64, 64),
    "15": (1, 14336, 256, 2, 2),
    "17": (1, 1000, 80, 2, 2),
    "19": (1, 4000, 128, 2, 2),
    "20": (1, 4096, 256, 1, 1),
    "21": (234, 7200, 1, 1, 1),
    "27": (1, 89088, 1920, 1, 1),
    "28": (1, 254880, 480, 1, 1),
}

REFUSED = {
    "07": ":6: Ns: '__N__'",
    "23": ":6: Ns: line 5 announces 4",
    "24": "line 19 is labelled as RFACTs",
    "25": "remove the blank lines",
    "30": "29-line layout",
    "31": "27-line layout",
    "32": "26-line layout",
}


def public_file(number):
    if not PUBLIC.is_dir():
        pytest.skip("the folder of real users' files is absent")
    (path,) = (PUBLIC / "inputs").glob(f"{number}-*")
    return path.resolve()


def planned(directory, *arguments, **how):
    runs = solve(directory, "--dry-run", *arguments, **how)["runs"]
    return [(each["n"], each["nb"], each["p"], each["q"]) for each in runs]


@pytest.mark.parametrize("number", ACCEPTED)
def test_a_real_file_gives_its_runs(number, tmp_path):
    runs = planned(tmp_path, public_file(number))
    assert (len(runs), *runs[0]) == ACCEPTED[number]


@pytest.mark.parametrize("number", REFUSED)
def test_a_broken_real_file_is_refused_and_leaves_nothing(number, tmp_path):
    done = run("xhpl", public_file(number), cwd=tmp_path, expect=2)
    assert REFUSED[number] in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_count_that_leaves_only_nb_1_gets_a_warning(tmp_path):
    arguments = ("xhpl", public_file("21"), "--dry-run")
    assert "NB=1 is the largest" in run(*arguments, cwd=tmp_path).stderr
    assert "is the largest" not in run(*arguments, "--nb", 64, cwd=tmp_path).stderr


def test_the_sample_is_one_run(tmp_path):
    assert planned(tmp_path, SAMPLE) == [(6000, 256, 1, 1)]


def test_sources_combine(tmp_path):
    (tmp_path / "HPL.dat").write_bytes(SAMPLE.read_bytes())
    (tmp_path / "HPL-GPU.conf").write_text("HPL_N: 5\nHPL_NB: 16;32\n")
    runs = planned(tmp_path, "-Q", 2, env={"HPL_N": "100,200"}, ranks=2)
    assert sorted(runs) == list(itertools.product([100, 200], [16, 32], [1], [2]))


def test_an_order_on_the_command_line_leaves_hpl_dat_unread(tmp_path):
    (tmp_path / "HPL.dat").write_text("not an input file")
    assert planned(tmp_path, "-N", "1e3", "--nb", 50) == [(1000, 50, 1, 1)]


def test_what_may_be_one_number_gets_one_warning(tmp_path):
    done = run("xhpl", "-N", "12,288", "--dry-run", cwd=tmp_path, ranks=2)
    assert done.stderr.count("write 12288") == 1


def test_swapped_lines_get_a_warning(tmp_path):
    lines = SAMPLE.read_text().splitlines(keepends=True)
    lines[14], lines[20] = lines[20], lines[14]
    (tmp_path / "HPL.dat").write_text("".join(lines))
    assert "line 15 is labelled as RFACTs" in run("xhpl", "--dry-run", cwd=tmp_path).stderr


def test_the_listed_defaults_can_be_given_back(tmp_path):
    rows = [line.split()[:3] for line in run("xhpl", "--list-options").stdout.splitlines()]
    assert ["HPL_COPY_L", "works", "yes"] in rows
    assert {status for _, status, _ in rows} <= {"works", "always-on", "obsolete"}
    conf = tmp_path / "defaults.conf"
    lines = [f"{name}: {value}\n" for name, _, value in rows if value != "none" and name[0] != "-"]
    conf.write_text("".join(lines))
    given, plain = (
        solve(tmp_path, "--dry-run", "-N", 500, *extra) for extra in (["--conf", conf], [])
    )
    assert given["runs"] == plain["runs"]
    assert given["environment"]["settings"]["HPL_TILE"] == 4096
