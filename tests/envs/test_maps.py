import numpy as np
import pytest

from envs_jax._config.errors import InputError
from envs_jax.office import lay_out, paper_map, parse_map, read_map
from helpers import TWO_ROOMS


@pytest.mark.parametrize(
    "text",
    [
        TWO_ROOMS.replace("\n", "\r\n"),
        TWO_ROOMS.replace("\n", "\r"),
        "\ufeff" + TWO_ROOMS,
        TWO_ROOMS.replace("\n", " \t\n"),
        "\n \n" + TWO_ROOMS + "\n\n",
        TWO_ROOMS.rstrip(),
        TWO_ROOMS.lower(),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "map").write_bytes(text.encode())
    assert read_map(tmp_path / "map").rows == tuple(TWO_ROOMS.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        ("#..#", "no goal"),
        ("#G#", "no floor"),
        ("\nG.\n.G", "line 3, column 2: a second goal"),
        ("..\n...\nG..", "line 1, column 3: this row has 2 cells where others have 3"),
        ("...\n\nG..", "line 2, .*Remove the blank line"),
        ("My office\nG..", "line 1, column 1: 'M' is not a cell.*title"),
        ("G1.2", "line 1, column 3: this floor cell has no digit"),
        ("G10", "line 1, column 3: '0' is not a cell"),
        ("G. .", "line 1, column 3: ' ' is not a cell"),
        ("G#\n#.", "line 1, column 1: no floor leads to this goal"),
        ("G.DD.", "line 1, column 3: this door leads nowhere"),
        ("G" + "." * 4096, "4,096 along a side"),
    ],
)
def test_bad_maps_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        lay_out(parse_map(text))


def test_unreadable_files(tmp_path):
    (tmp_path / "wide").write_text(TWO_ROOMS, encoding="utf-16")
    for name, message in (
        ("wide", "Save it as UTF-8"),
        ("absent", "No such file"),
        ("", "Cannot read"),
    ):
        with pytest.raises(InputError, match=message):
            read_map(tmp_path / name)


def test_the_aliased_office_is_the_same_map_with_labels():
    plain, aliased = (lay_out(paper_map(name)) for name in ("office", "office-aliased"))
    np.testing.assert_equal(plain[:-1], aliased[:-1])
    assert (set(plain.label), set(aliased.label[1:])) == ({0}, set(range(1, 10)))
