import csv
from pathlib import Path

import numpy as np
import pytest

from envs_jax._config.errors import InputError
from envs_jax.scheduling import (
    Project,
    format_project,
    parse_project,
    random_project,
    read_project,
    violations,
)

PSPLIB = Path(__file__).parents[3] / "shared/data/psplib"
TEXT = """\
jobs (incl. supersource/sink ):  4
  - renewable                 :  2   R
  - nonrenewable              :  0   N
****
PRECEDENCE RELATIONS:
jobnr. #modes #successors successors
1 1 2 2 3
2 1 1 4
3 1 1 4
4 1 0
****
REQUESTS/DURATIONS:
jobnr. mode duration R 1 R 2
----
1 1 0 0 0
2 1 3 2 1
3 1 5 2 0
4 1 0 0 0
****
RESOURCEAVAILABILITIES:
R 1 R 2
3 1
****
"""
SUMMARY = "PROJECT INFORMATION:\npronr. #jobs rel.date duedate tardcost MPM-Time\n1 2 100 104 5 5\n"


def fields(x):
    return x.durations.tolist(), x.demands.tolist(), x.capacities.tolist(), x.successors


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.lower().replace(" ", "\t").replace("\n", "\n\n"),
        "2027 plan: 7 houses\n" + TEXT.replace("RESOURCEAV", "Resource av"),
        TEXT.replace("2 1 3 2 1\n3 1 5 2 0", "3,1,5,2,0\n2;1;3;2;1"),
    ],
)
def test_a_file_as_users_save_it(tmp_path, text):
    (tmp_path / "x.sm").write_bytes(text.encode())
    x = read_project(tmp_path / "x.sm")
    demands = [[0, 0], [2, 1], [2, 0], [0, 0]]
    assert fields(x) == ([0, 3, 5, 0], demands, [3, 1], ((1, 2), (3,), (3,), ()))
    assert (x.critical_path, x.lower_bound) == (5, 6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4 1 0\n", "4 1 1 2\n", "cycle: jobs (2 -> 4 -> 2|4 -> 2 -> 4)"),
        ("2 1 1 4", "2 1 1 2", "cycle: jobs 2 -> 2"),
        ("3 1 5 2 0", "3 1 5 4 0", "Job 3 demands 4 of resource 1, whose capacity is 3"),
        ("2 1 1 4", "2 3 1 4", "Job 2 has 3 modes. Multi-mode"),
        ("2 1 1 4", "2 1 2 4", "Line 8 should hold"),
        ("2 1 1 4", "2 1 1 9", "successor 9, which does not exist"),
        ("2 1 1 4", "2 1 1 0", "count from 1"),
        ("3 1 5 2 0", "3 1 5.5 2 0", "Line 17: '5.5'"),
        ("3 1 5 2 0", "3 1 -5 2 0", "'-5'"),
        ("3 1 5 2 0", "3 1 5 2", "and 2 demands"),
        ("3 1 5 2 0", "2 1 5 2 0", "job 2 is repeated"),
        ("3 1 5 2 0\n", "", "Job 3 of 4 has no line under REQUESTS"),
        ("3 1 5 2 0", "3 1 99999999 2 0", "larger unit"),
        ("3 1\n*", "3\n*", "a capacity for each"),
        ("3 1\n*", "*", "no table under RESOURCEAV"),
        ("duration R 1 R 2", "duration R 1 r1", "Line 13: two columns are called R 1"),
        ("R 1 R 2\n3", "R 2 R 1\n3", "Line 21 names the resources R 2, R 1"),
        ("4 1 0\n", "J4 1 0\n", "Line 10: 'j4'"),
        ("PREC", "Release date: 9\nPREC", "release date belongs under PROJECT INF"),
        ("PREC", "PROJECT INFORMATION:\n1 2 100\nPREC", "Line 6 should hold a number for each"),
        (":  4", ":  5000", "1 to 1,024 jobs"),
    ],
)
def test_a_bad_file_names_its_fault(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_project(TEXT.replace(old, new))


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("2   R", "1   R").replace("0   N", "1   N").replace("R 1 R 2", "men fuel"),
        TEXT[TEXT.index("PREC") :].replace("R 2", "N 1"),
        "- non-renewable: 1\nJobs done: 1\n" + TEXT[TEXT.index("PREC") :].replace("R 1 R 2", ""),
    ],
)
def test_a_resource_that_is_spent_suffices_or_not(text):
    assert parse_project(text).capacities.tolist() == [3]
    with pytest.raises(InputError, match="spend 2 of resource 2"):
        parse_project(text.replace("3 1 5 2 0", "3 1 5 2 1"))


@pytest.mark.parametrize(
    ("starts", "faults"),
    [
        ([0, 0, 3, 8], ""),
        ([0, 5, 0, 8], ""),
        ([0, 0, 2, 8], "Resource 1 is over its capacity at time 2."),
        ([0, 0, 3, 7], "Job 4 starts at 7, before job 3 has ended."),
        ([-1, 0, 3, 8], "Job 1 starts at -1, not at 0 or later."),
        ([0, 0, 3], "There are 3 starts for 4 jobs."),
    ],
)
def test_the_checker(starts, faults):
    assert " ".join(violations(parse_project(TEXT), starts)) == faults


@pytest.mark.parametrize(
    "summary",
    [
        SUMMARY,
        SUMMARY.replace("INFORMATION", "INFO"),
        "PROJECT INFORMATION:\n1 2 100 104 5 5\n",
        "PROJECT INFORMATION:\nduedate rel.date\n104 100\n",
    ],
)
def test_a_project_s_dates(summary):
    read = parse_project(f"horizon : 107\n{summary}{TEXT}")
    for x in read, parse_project(format_project(read)):
        assert (x.release, x.critical_path, x.lower_bound) == (100, 105, 106)
        assert x.lateness(np.array([100, 100, 103, 108])) == {"due_date": 4, "horizon": 1}
        assert violations(x, [99, 100, 103, 108]) == ["Job 1 starts at 99, not at 100 or later."]


def test_a_job_without_length_takes_no_room_but_keeps_its_links():
    x = Project([4, 0, 1], [[1], [7], [0]], [1], [[], [2], []])
    assert not violations(x, [0, 2, 2])
    assert violations(x, [0, 2, 1])


def test_generated_projects_follow_their_parameters():
    x = random_project(0, links=1.8, factor=0.5, strength=0)
    assert fields(parse_project(format_project(x))) == fields(x)
    assert x.capacities.tolist() == x.demands.max(axis=0).tolist()
    assert sum(map(len, x.successors)) / 32 == pytest.approx(1.8, abs=0.1)
    assert np.mean(x.demands[1:-1] > 0) == pytest.approx(0.5, abs=0.1)
    loose = random_project(0, strength=1)
    assert not violations(loose, loose.lags.max(axis=0))


@pytest.mark.skipif(not PSPLIB.is_dir(), reason="PSPLIB's files are not here")
def test_critical_paths_match_psplib_s():
    for row in csv.DictReader((PSPLIB / "reference.csv").read_text().splitlines()):
        x = read_project(next(PSPLIB.glob(f"*/{row['instance']}.sm")))
        assert x.critical_path == int(row["critical_path"]) <= x.lower_bound <= int(row["makespan"])
