"""Reads Cassandra's `.pomdp` format, and our two further entries, `sensor:` and `S:`."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy import sparse

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from envs_jax._io.text import read_whole
from envs_jax.sensing.comdp import MAX_NONZEROS, NO_SENSOR, BadRow, Comdp, entries, normalised_rows
from envs_jax.sensing.tokens import END, Tokens, is_number
from envs_jax.sensing.wildcards import ANY, Assignments

MAX_CHARACTERS = 10**8
MAX_COUNT = {"states": 10**6, "actions": 256, "observations": 10**6, "sensors": 64}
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
        self.tokens = tokens = Tokens(texts)
        self.names: dict[str, list[str]] = {"sensors": []}
        self.numbers: dict[str, dict[str, int]] = {"sensors": {"*": ANY}}
        self.seen: dict[str, int] = {}  # where each entry of the preamble stands
        self.tables: dict[str, Assignments] = {}
        self.costs: list[float] = []
        self.start: np.ndarray | None = None
        self.sign, self.discount = 1, 1.0
        while tokens.all[at := tokens.at] != END:
            word = tokens.take()
            if (keyword := KEYWORDS.get(word.lower())) is None:
                known = ", ".join(f"{x}:" for x in KEYWORDS.values())
                raise tokens.error(
                    f"An entry should begin here, not {word!r}. They are {known}", at
                )
            variant = keyword == "start" and tokens.all[at + 1] != ":" and tokens.take().lower()
            if not tokens.takes(":"):
                raise tokens.error(f"A colon should follow {word!r}.", at)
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
            moves, seen = self._probabilities("T"), self._probabilities("O")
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
        tokens = self.tokens
        if keyword in self.seen:
            raise tokens.error(f"`{keyword}:` stands twice. Keep one.", at)
        self.seen[keyword] = at
        if keyword == "start":
            self.start = self._start(variant, at)
        elif keyword == "discount":
            if not 0 <= (discount := tokens.number()) <= 1:
                raise tokens.error("The discount should be from 0 to 1.", at)
            self.discount = discount
        elif keyword == "values":
            if (kind := tokens.take().lower()) not in ("reward", "cost"):
                raise tokens.error(f"`values:` should be reward or cost, not {kind!r}.", at)
            self.sign = 1 if kind == "reward" else -1
        else:
            self._list(keyword, tokens.rest(), at)

    def _list(self, kind: str, names: list[str], at: int) -> None:
        counted = len(names) == 1 and names[0].isdecimal() and len(names[0]) < 19
        if not 0 < (count := int(names[0]) if counted else len(names)) <= MAX_COUNT[kind]:
            raise self.tokens.error(f"There should be from 1 to {MAX_COUNT[kind]:,} {kind}.", at)
        numbers = list(map(str, range(count)))
        if len(names) == 1 and not counted and is_number(names[0]):
            raise self.tokens.error(f"The number of {kind} should be a whole one above 0.", at)
        self.names[kind] = names = numbers if counted else names
        if len({*names, "*"}) <= count:
            raise self.tokens.error(f"Two {kind} have the same name, or one is called '*'.", at)
        self.numbers[kind] = {x: i for each in (numbers, names) for i, x in enumerate(each)}
        self.numbers[kind]["*"] = ANY

    def _sensor(self, at: int) -> None:
        tokens, names = self.tokens.rest(), self.names["sensors"]
        if len(tokens) != 2 or not is_number(tokens[1]) or float(tokens[1]) < 0:
            raise self.tokens.error("Write `sensor: NAME COST`, with a cost from 0 up.", at)
        if tokens[0] in (*names, NO_SENSOR, "*") or len(names) == MAX_COUNT["sensors"]:
            problem = f"Sensors need names of their own, and there may be {MAX_COUNT['sensors']}."
            raise self.tokens.error(problem, at)
        self.numbers["sensors"][tokens[0]] = len(names)
        names.append(tokens[0])
        self.costs.append(float(tokens[1]))

    def _start(self, variant: str | bool, at: int) -> np.ndarray:
        tokens, first = self.tokens, self.tokens.at
        if "states" not in self.names:
            raise tokens.error("`states:` must come before `start:`.", at)
        if variant not in (False, "include", "exclude"):
            raise tokens.error("Write `start:`, `start include:` or `start exclude:`.", at)
        given, n = tokens.rest(), len(self.names["states"])
        if not variant and [x.lower() for x in given] == ["uniform"]:
            return np.full(n, 1 / n)
        named = all(x in self.numbers["states"] for x in given) and len(set(given)) == len(given)
        listed = named and (len(given) == 1 or len(given) < n)
        last, tokens.at = tokens.at, first
        if not variant and not listed and any(map(is_number, given)):
            return tokens.numbers(n, at)
        chosen = np.zeros(n, bool)
        while tokens.at < last:
            chosen[slice(None) if (i := self._index("states")) == ANY else i] = True
        chosen ^= variant == "exclude"
        return chosen / max(chosen.sum(), 1)

    def _begin_tables(self, at: int | None) -> None:
        if self.tables:
            return
        for keyword in PREAMBLE:
            if keyword not in self.seen and keyword != "values":
                raise self.tokens.error(f"`{keyword}:` is missing before the tables.", at)
        sizes = {kind: len(names) for kind, names in self.names.items()}
        n, cells = sizes["states"], math.prod(sizes[kind] for kind in AXES["R"])
        if n * sizes["actions"] > MAX_PAIRS or cells >= 2**63:
            raise self.tokens.error(f"States times actions may be {MAX_PAIRS:,} at most.", at)
        self.tables = {k: Assignments(*(sizes[x] for x in AXES[k])) for k in "TOR"}
        self.tables["S"] = Assignments(MAX_COUNT["sensors"], n, max(n, sizes["observations"]))

    def _assign(self, letter: str, at: int) -> None:
        self._begin_tables(at)
        tokens, axes, table = self.tokens, AXES[letter], self.tables[letter]
        index = [self._index(axes[0])]
        while tokens.all[tokens.at] == ":" and len(index) < len(axes):
            tokens.at += 1
            index.append(self._index(axes[len(index)]))
        if letter == "S" and (ANY in (index[0], *index[2:])):
            raise tokens.error("In `S:`, only the state can be `*`.", at)
        if len(index) < len(axes):
            return self._block(letter, index, at)
        value = tokens.number()
        if letter != "R" and not 0 <= value <= 1.001:
            raise tokens.error(f"A probability should be from 0 to 1, not {value:g}.", at)
        table.set(index, value, at)

    def _block(self, letter: str, index: list[int], at: int) -> None:
        """A row or a matrix."""
        tokens, table, n = self.tokens, self.tables[letter], len(self.names["states"])
        shape = [len(self.names[kind]) for kind in AXES[letter][len(index) :]]
        if len(shape) > 2:
            raise tokens.error("`R:` needs at least an action and a state.", at)
        if letter != "R" and tokens.takes("uniform"):
            rest = [np.full(shape[-1], ANY)] * (len(shape) - 1) + [np.arange(shape[-1])]
            table.fill(index, rest, np.full(shape[-1], 1 / shape[-1]), at)
        elif letter != "R" and len(shape) == 2 and tokens.takes("identity"):
            if letter == "O" and shape[1] != n:
                raise tokens.error("`identity` needs as many observations as states.", at)
            table.fill(index, [np.arange(n)] * 2, np.ones(n), at)
        elif letter == "T" and tokens.takes("reset"):
            start = np.full(n, 1 / n) if self.start is None else self.start
            table.fill(index, [np.full(n, ANY)] * (len(shape) - 1) + [np.arange(n)], start, at)
        else:
            first, values = tokens.at, tokens.numbers(math.prod(shape), at)
            cells = np.arange(len(values))
            table.fill(index, np.unravel_index(cells, shape), values, first + cells)

    def _index(self, kind: str) -> int:
        word = self.tokens.take()
        if (number := self.numbers[kind].get(word)) is not None:
            return number
        names = dict.fromkeys(self.names[kind][:2000], 0)
        try:
            return look_up(kind[:-1], word, names, "or declare it" * (not names))
        except InputError as error:
            raise self.tokens.error(str(error), self.tokens.at - 1) from None

    def _nonzero(self, letter: str) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        try:
            return self.tables[letter].nonzero(MAX_NONZEROS)
        except InputError as error:
            raise self.tokens.error(f"`{letter}:` is too dense. {error}", None) from None

    def _probabilities(self, letter: str) -> sparse.csr_array:
        (action, state, column), values = self._nonzero(letter)
        actions, n, width = self.tables[letter].shape
        matrix = sparse.csr_array(
            (values, (state * actions + action, column)), (n * actions, width)
        )
        return normalised_rows(letter, matrix, self.names["states"], self.names["actions"])

    def _rewards(self, moves: sparse.csr_array, seen: sparse.csr_array) -> np.ndarray:
        """Expected over the next state, and over the observation if any depends on that."""
        table, actions, steps = self.tables["R"], len(self.names["actions"]), moves.tocoo()
        row, after, probs, observation = steps.row, steps.col, steps.data, 0 * steps.col
        if (table.index[:, 3] != ANY).any():
            i, j = entries(seen, after * actions + row % actions, MAX_NONZEROS)
            row = row[i]
            after = after[i]
            probs = probs[i] * seen.data[j]
            observation = seen.indices[j]
        rewards = table.at([row % actions, row // actions, after, observation])
        return np.bincount(row, probs * rewards, moves.shape[0])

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
            return self.tokens.error(str(error), self.seen["start"])
        state, action = divmod(error.row, 1 if sensor else len(self.names["actions"]))
        at = self.tables[letter].origin(self.numbers["sensors"].get(sensor, action), state)
        if at is not None:
            return self.tokens.error(str(error), at)
        return self.tokens.error(f"{error} No entry up to here gives them.", self.tokens.at - 1)
