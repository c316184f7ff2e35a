import numpy as np
import pytest

from envs_jax._config.errors import InputError
from envs_jax.sensing import Comdp, parse_pomdp, read_pomdp

HEAD = """\
discount: 0.9
values: reward
states: a b c
actions: stay go
observations: dark light
"""
TABLES = """\
T: stay identity
T: go
0 1 0
0 0 1
1 0 0
O: * : * : dark 1
O: * : c
0.25 0.75
R: go : * : * : * -1
"""


def tables(model):
    return [model.transition.toarray(), model.observation.toarray(), model.reward, model.start]


def test_later_entries_override_earlier_ones():
    model = parse_pomdp(HEAD + "T: * : * : * 0.7\nT: go : a : a 1\n" + TABLES + "T: go : 2 uniform")
    stay, go = (x.toarray() for x in model.by_action(model.transition))
    np.testing.assert_array_equal(stay, np.eye(3))
    np.testing.assert_allclose(go, [[0, 1, 0], [0, 0, 1], [1 / 3] * 3])
    np.testing.assert_array_equal(model.observation.toarray()[::2], [[1, 0], [1, 0], [0.25, 0.75]])


@pytest.mark.parametrize(
    ("entries", "reward"),
    [
        ("R: go : b : c : light 8", 0.25 * -1 + 0.75 * 8),
        ("R: go : b : c\n4 8", 0.25 * 4 + 0.75 * 8),
        ("R: go : b\n9 9\n9 9\n0 4", 3),
        ("R: * : * : c : light 8\nR: go : b : * : * 2", 2),
    ],
)
def test_rewards_are_expected_over_next_states_and_observations(entries, reward):
    assert parse_pomdp(HEAD + TABLES + entries).reward[1, 1] == pytest.approx(reward)
    costs = parse_pomdp(HEAD.replace("reward", "cost") + TABLES + entries)
    assert costs.reward[1, 1] == pytest.approx(-reward)


@pytest.mark.parametrize(
    ("entry", "start"),
    [
        ("", [1 / 3] * 3),
        ("start: uniform", [1 / 3] * 3),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start:\n0 1 0", [0, 1, 0]),
        ("start: 0.333333 0.666666 0", [1 / 3, 2 / 3, 0]),
        ("start: 0 2", [0.5, 0, 0.5]),
        ("start: a c", [0.5, 0, 0.5]),
        ("start include: 0 c", [0.5, 0, 0.5]),
        ("start exclude: a", [0, 0.5, 0.5]),
    ],
)
def test_the_start_and_a_reset_to_it(entry, start):
    model = parse_pomdp(f"{HEAD}{entry}\n{TABLES}T: go : b reset")
    np.testing.assert_allclose([model.start, model.transition.toarray()[3]], [start] * 2)


def test_names_may_look_like_keywords():
    text = (HEAD + TABLES).replace("stay", "S").replace("go", "T").replace("dark", "start")
    np.testing.assert_equal(tables(parse_pomdp(text)), tables(parse_pomdp(HEAD + TABLES)))


def test_a_file_as_windows_saves_it_with_sensors_in_another(tmp_path):
    text = (HEAD + TABLES).replace("T:", "t :").replace("identity", "IDENTITY # all stay")
    (tmp_path / "a").write_text(text, "utf-8-sig", newline="\r\n")
    (tmp_path / "b").write_text("sensor: map 2\nS: map identity\nsensor: eye .5\nS: eye uniform")
    model = read_pomdp(tmp_path / "a", tmp_path / "b")
    np.testing.assert_equal(tables(model), tables(parse_pomdp(HEAD + TABLES)))
    assert model.costs.tolist() == [0, 2, 0.5]
    np.testing.assert_allclose(model.update([0.5, 0.5, 0], "go", "dark"), [0, 0.8, 0.2])
    np.testing.assert_allclose(model.update([0.5, 0.5, 0], "go", "dark", "map", "c"), [0, 0, 1])
    with pytest.raises(InputError, match="cannot be perceived"):
        model.update([1, 0, 0], "go", "light")
    (tmp_path / "b").write_text("sensor: map 2\n\nS: map : * : dark 0.5")
    with pytest.raises(
        InputError, match=r"b, line 3: The probabilities of `S: map : a` add up to 0\.5"
    ):
        read_pomdp(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0 0 1", "0 0.5 1", "line 9: The probabilities of `T: go : b` add up to 1.5"),
        ("0 0 1", "0 0 0", "line 9: The probabilities of `T: go : b` add up to 0"),
        ("0 0 1", "0 -1 2", "line 9: .* negative"),
        ("0 0 1", "0 x 1", "line 9: A number should stand here, not 'x'"),
        ("0 0 1", "0 nan 1", "line 9: A number should"),
        ("0 0 1", "0 1", "line 7: This entry needs 9 numbers, and has 8"),
        ("0 0 1", "0 0 1 0", "line 7: .* has 10"),
        ("T: go", "T: goo", "line 7: Unknown action 'goo'. Did you mean 'go'"),
        ("O: * : c", "O: * : 3", "line 12: Unknown state '3'"),
        ("dark 1", "dark 2", "line 11: A probability should be from 0 to 1"),
        ("* -1", "*", "line 14: The file ends"),
        ("T: stay identity\n", "", "line 13: .*`T: stay : a`.* No entry"),
        ("T: stay", "start: 0 0 0\nT: stay", "line 6: The probabilities of `start` add up to 0"),
        ("T: stay", "Q: stay", "line 6: An entry should begin here, not 'Q'"),
        ("0.9", "1.5", "line 1: The discount"),
        ("discount: 0.9\n", "", "line 5: `discount:` is missing"),
        ("a b c", "a b a", "line 3: Two states have the same name"),
        ("a b c", "99999999999", "line 3: There should be from 1 to 1,000,000"),
        ("reward", "utility", "line 2: `values:`"),
        ("R: go", "sensor: eye\nR: go", "line 14: Write `sensor: NAME COST`"),
    ],
)
def test_a_malformed_model_is_refused_with_its_line(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_pomdp((HEAD + TABLES).replace(old, new))


def test_wildcards_cost_nothing_unless_they_make_a_table_dense():
    head = "discount: .9 states: 100000 actions: 2 observations: 100000\n"
    model = parse_pomdp(head + "T: *:*:* 0\nT: * identity\nO: * identity\nR: *:*:*:* 1")
    assert model.transition.nnz == 200_000
    with pytest.raises(InputError, match="too dense"):
        parse_pomdp(head + "T: * uniform")


def test_arrays_are_checked():
    with pytest.raises(InputError, match="T should be 2 equal matrices"):
        Comdp.build([np.eye(2)], [np.eye(2)] * 2, np.zeros((2, 2)), 0.9)
    with pytest.raises(InputError, match="`O: 0 : 1` add up to nan"):
        Comdp.build([np.eye(2)], [[[1], [np.nan]]], np.zeros((2, 1)), 0.9)
