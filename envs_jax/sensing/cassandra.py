"""Reads Cassandra's `.pomdp` format, and our two further entries, `sensor:` and `S:`."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy import sparse

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax._io.text import read_whole
from envs_jax.sensing.comdp import MAX_CHANCES, NO_SENSOR, BadRow, Comdp, chances, entries
from envs_jax.sensing.wildcards import ANY, Assignments
from envs_jax.sensing.words import END, Words, is_number

MAX_CHARACTERS = 10**8
MOST = {"states": 10**6, "actions": 256, "observations": 10**6, "sensors": 64}
MAX_PAIRS = 10**7  # of a state and an action
AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
    "S": ("sensors", "states", "observations"),
}
PREAMBLE = "discount", "values", "states", "actions", "observations"
KEYWORDS = {x.lower(): x for x in (*AXES, *PREAMBLE, "start", "sensor")}


def read_pomdp(path: str | Path, sensors: str | Path | None = None) -> Comdp:
    """Reads a `.pomdp` file. Costs become negative rewards.

    Args:
        path: The model.
        sensors: A second file, with `sensor:` and `S:` entries that are added to it.
    """
    paths = [path] if sensors is None else [path, sensors]
    return _Reader({str(x): read_whole(x, MAX_CHARACTERS) for x in paths}).model()


def parse_pomdp(text: str, name: str = "The model") -> Comdp:
    """`read_pomdp` for a text."""
    return _Reader({name: text}).model()


class _Reader:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self.words = words = Words(texts)
        self.names: dict[str, list[str]] = {"sensors": []}
        self.numbers: dict[str, dict[str, int]] = {"sensors": {"*": ANY}}
        self.seen: dict[str, int] = {}  # where each entry of the preamble stands
        self.tables: dict[str, Assignments] = {}
        self.costs: list[float] = []
        self.start: np.ndarray | None = None
        self.sign, self.discount = 1, 1.0
        while words.all[at := words.at] != END:
            word = words.take()
            if (keyword := KEYWORDS.get(word.lower())) is None:
                known = ", ".join(f"{x}:" for x in KEYWORDS.values())
                raise words.error(f"An entry should begin here, not {word!r}. They are {known}", at)
            variant = keyword == "start" and words.all[at + 1] != ":" and words.take().lower()
            if not words.takes(":"):
                raise words.error(f"A colon should follow {word!r}.", at)
            if keyword in AXES:
                self._assign(keyword, at)
            elif keyword == "sensor":
                self._sensor(at)
            else:
                self._declare(keyword, variant, at)

    def model(self) -> Comdp:
        self._begin_tables(None)
        n, actions = len(self.names["states"]), len(self.names["actions"])
        try:
            moves, seen = self._chances("T"), self._chances("O")
            return Comdp.build(
                [moves[a::actions] for a in range(actions)],
                [seen[a::actions] for a in range(actions)],
                self.sign * self._rewards(moves, seen).reshape(n, actions),
                self.discount,
                start=self.start,
                sensors=self._sensors(),
                names=self.names,
            )
        except BadRow as error:
            raise self._located(error) from None

    def _declare(self, keyword: str, variant: str | bool, at: int) -> None:
        words = self.words
        if keyword in self.seen:
            raise words.error(f"`{keyword}:` stands twice. Keep one.", at)
        self.seen[keyword] = at
        if keyword == "start":
            self.start = self._start(variant, at)
        elif keyword == "discount":
            if not 0 <= (discount := words.number()) <= 1:
                raise words.error("The discount should be from 0 to 1.", at)
            self.discount = discount
        elif keyword == "values":
            if (kind := words.take().lower()) not in ("reward", "cost"):
                raise words.error(f"`values:` should be reward or cost, not {kind!r}.", at)
            self.sign = 1 if kind == "reward" else -1
        else:
            self._list(keyword, words.rest(), at)

    def _list(self, kind: str, names: list[str], at: int) -> None:
        counted = len(names) == 1 and names[0].isdecimal() and len(names[0]) < 19
        if not 0 < (count := int(names[0]) if counted else len(names)) <= MOST[kind]:
            raise self.words.error(f"There should be from 1 to {MOST[kind]:,} {kind}.", at)
        numbers = list(map(str, range(count)))
        if len(names) == 1 and not counted and is_number(names[0]):
            raise self.words.error(f"The number of {kind} should be a whole one above 0.", at)
        self.names[kind] = names = numbers if counted else names
        if len({*names, "*"}) <= count:
            raise self.words.error(f"Two {kind} have the same name, or one is called '*'.", at)
        self.numbers[kind] = {x: i for each in (numbers, names) for i, x in enumerate(each)}
        self.numbers[kind]["*"] = ANY

    def _sensor(self, at: int) -> None:
        words, names = self.words.rest(), self.names["sensors"]
        if len(words) != 2 or not is_number(words[1]) or float(words[1]) < 0:
            raise self.words.error("Write `sensor: NAME COST`, with a cost from 0 up.", at)
        if words[0] in (*names, NO_SENSOR, "*") or len(names) == MOST["sensors"]:
            problem = f"Sensors need names of their own, and there may be {MOST['sensors']}."
            raise self.words.error(problem, at)
        self.numbers["sensors"][words[0]] = len(names)
        names.append(words[0])
        self.costs.append(float(words[1]))

    def _start(self, variant: str | bool, at: int) -> np.ndarray:
        words, first = self.words, self.words.at
        if "states" not in self.names:
            raise words.error("`states:` must come before `start:`.", at)
        if variant not in (False, "include", "exclude"):
            raise words.error("Write `start:`, `start include:` or `start exclude:`.", at)
        given, n = words.rest(), len(self.names["states"])
        if not variant and [x.lower() for x in given] == ["uniform"]:
            return np.full(n, 1 / n)
        named = all(x in self.numbers["states"] for x in given) and len(set(given)) == len(given)
        listed = named and (len(given) == 1 or len(given) < n)
        last, words.at = words.at, first
        if not variant and not listed and any(map(is_number, given)):
            return words.numbers(n, at)
        chosen = np.zeros(n, bool)
        while words.at < last:
            chosen[slice(None) if (i := self._index("states")) == ANY else i] = True
        chosen ^= variant == "exclude"
        return chosen / max(chosen.sum(), 1)

    def _begin_tables(self, at: int | None) -> None:
        if self.tables:
            return
        for keyword in PREAMBLE:
            if keyword not in self.seen and keyword != "values":
                raise self.words.error(f"`{keyword}:` is missing before the tables.", at)
        sizes = {kind: len(names) for kind, names in self.names.items()}
        n, cells = sizes["states"], math.prod(sizes[kind] for kind in AXES["R"])
        if n * sizes["actions"] > MAX_PAIRS or cells >= 2**63:
            raise self.words.error(f"States times actions may be {MAX_PAIRS:,} at most.", at)
        self.tables = {k: Assignments(*(sizes[x] for x in AXES[k])) for k in "TOR"}
        self.tables["S"] = Assignments(MOST["sensors"], n, max(n, sizes["observations"]))

    def _assign(self, letter: str, at: int) -> None:
        self._begin_tables(at)
        words, axes, table = self.words, AXES[letter], self.tables[letter]
        index = [self._index(axes[0])]
        while words.all[words.at] == ":" and len(index) < len(axes):
            words.at += 1
            index.append(self._index(axes[len(index)]))
        if letter == "S" and (ANY in (index[0], *index[2:])):
            raise words.error("In `S:`, only the state can be `*`.", at)
        if len(index) < len(axes):
            return self._block(letter, index, at)
        value = words.number()
        if letter != "R" and not 0 <= value <= 1.001:
            raise words.error(f"A chance should be from 0 to 1, not {value:g}.", at)
        table.set(index, value, at)

    def _block(self, letter: str, index: list[int], at: int) -> None:
        """A row or a matrix."""
        words, table, n = self.words, self.tables[letter], len(self.names["states"])
        shape = [len(self.names[kind]) for kind in AXES[letter][len(index) :]]
        if len(shape) > 2:
            raise words.error("`R:` needs at least an action and a state.", at)
        if letter != "R" and words.takes("uniform"):
            rest = [np.full(shape[-1], ANY)] * (len(shape) - 1) + [np.arange(shape[-1])]
            table.fill(index, rest, np.full(shape[-1], 1 / shape[-1]), at)
        elif letter != "R" and len(shape) == 2 and words.takes("identity"):
            if letter == "O" and shape[1] != n:
                raise words.error("`identity` needs as many observations as states.", at)
            table.fill(index, [np.arange(n)] * 2, np.ones(n), at)
        elif letter == "T" and words.takes("reset"):
            start = np.full(n, 1 / n) if self.start is None else self.start
            table.fill(index, [np.full(n, ANY)] * (len(shape) - 1) + [np.arange(n)], start, at)
        else:
            first, values = words.at, words.numbers(math.prod(shape), at)
            cells = np.arange(len(values))
            table.fill(index, np.unravel_index(cells, shape), values, first + cells)

    def _index(self, kind: str) -> int:
        word = self.words.take()
        if (number := self.numbers[kind].get(word)) is not None:
            return number
        names = dict.fromkeys(self.names[kind][:2000], 0)
        try:
            return look_up(kind[:-1], word, names, "or declare it" * (not names))
        except InputError as error:
            raise self.words.error(str(error), self.words.at - 1) from None

    def _nonzero(self, letter: str) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        try:
            return self.tables[letter].nonzero(MAX_CHANCES)
        except InputError as error:
            raise self.words.error(f"`{letter}:` is too dense. {error}", None) from None

    def _chances(self, letter: str) -> sparse.csr_array:
        (action, state, column), values = self._nonzero(letter)
        actions, n, width = self.tables[letter].shape
        matrix = sparse.csr_array(
            (values, (state * actions + action, column)), (n * actions, width)
        )
        return chances(letter, matrix, self.names["states"], self.names["actions"])

    def _rewards(self, moves: sparse.csr_array, seen: sparse.csr_array) -> np.ndarray:
        """Expected over the next state, and over the observation if any depends on that."""
        table, actions, steps = self.tables["R"], len(self.names["actions"]), moves.tocoo()
        row, after, chance, observation = steps.row, steps.col, steps.data, 0 * steps.col
        if (table.index[:, 3] != ANY).any():
            i, j = entries(seen, after * actions + row % actions, MAX_CHANCES)
            row, after, chance, observation = (
                row[i],
                after[i],
                chance[i] * seen.data[j],
                seen.indices[j],
            )
        rewards = table.at([row % actions, row // actions, after, observation])
        return np.bincount(row, chance * rewards, moves.shape[0])

    def _sensors(self) -> dict[str, tuple[float, sparse.csr_array]]:
        (sensor, state, reading), values = self._nonzero("S")
        n, found = len(self.names["states"]), {}
        for m, (name, cost) in enumerate(zip(self.names["sensors"], self.costs, strict=True)):
            own = sensor == m
            shape = n, max(len(self.names["observations"]), reading[own].max(initial=0) + 1)
            found[name] = cost, sparse.csr_array((values[own], (state[own], reading[own])), shape)
        return found

    def _located(self, error: BadRow) -> InputError:
        letter, _, sensor = error.table.partition(": ")
        if letter == "start":
            return self.words.error(str(error), self.seen["start"])
        state, action = divmod(error.row, 1 if sensor else len(self.names["actions"]))
        at = self.tables[letter].origin(self.numbers["sensors"].get(sensor, action), state)
        if at is not None:
            return self.words.error(str(error), at)
        return self.words.error(f"{error} No entry up to here gives them.", self.words.at - 1)
