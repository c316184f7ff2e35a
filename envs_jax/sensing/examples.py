"""Two COMDPs of our own, as the text of their files, and the tiger problem."""

from collections import defaultdict
from itertools import product

import numpy as np

from envs_jax._config.errors import InputError
from envs_jax.sensing.comdp import Comdp

LANES = "left", "middle", "right"
MOVES = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}


def skier(price: float = 1.0, length: int = 10) -> str:
    """A short trail along a ridge needs watching, at `price` a look. The long one is safe."""
    trail = [f"{lane}-{i}" for i in range(length) for lane in LANES]
    lines = [
        "# A skier takes the long trail, which costs 50, or the ridge, which costs 1 a step.",
        "# There, a gust moves them a lane to either side half of the time. A fall off the edge",
        "# costs 100, and they climb back to the middle.",
        "discount: 0.99\nvalues: reward",
        f"states: top {' '.join(trail)} down",
        "actions: straight left right\nobservations: nothing down\nstart: top\n",
        f"# A look tells the state.\nsensor: look {price:g}\nS: look identity\n",
        "O: * : * : nothing 1\nO: * : down\n0 1\n",
        "# At the top, straight on is the long trail, and a turn leads onto the ridge.",
        "T: straight : top : down 1\nT: left : top : middle-0 1\nT: right : top : middle-0 1",
        "R: * : * : * : * -1\nR: straight : top : * : * -50\nR: * : down : * : * 0",
        "T: * : down : down 1\n",
    ]
    for i, lane in product(range(length - 1), range(3)):
        state = f"{LANES[lane]}-{i}"
        for action, steer in ("straight", 0), ("left", -1), ("right", 1):
            gusts = {lane + steer - 1: 0.25, lane + steer: 0.5, lane + steer + 1: 0.25}
            falls = sum(gusts.pop(x) for x in list(gusts) if x not in range(3))
            gusts[1] = gusts.get(1, 0) + falls
            entry = f"{action} : {state}"
            lines += [f"T: {entry} : {LANES[x]}-{i + 1} {p}" for x, p in gusts.items() if p]
            lines += [f"R: {entry} : * : * {-1 - 100 * falls:g}"] * (falls > 0)
    lines += [f"T: * : {lane}-{length - 1} : down 1" for lane in LANES]
    return "\n".join(lines) + "\n"


def tiger(discount: float = 0.95) -> Comdp:
    """Cassandra, Kaelbling and Littman's: listen, or open one of two doors and start again."""
    anew, heard = np.full((2, 2), 0.5), [[0.85, 0.15], [0.15, 0.85]]
    sides = ["left", "right"]
    names = {
        "states": sides,
        "actions": ["listen", "open-left", "open-right"],
        "observations": sides,
    }
    reward = [[-1, -100, 10], [-1, 10, -100]]
    return Comdp.build([np.eye(2), anew, anew], [heard, anew, anew], reward, discount, names=names)


def terrain(side: int = 100, seed: int = 0) -> str:
    """A rover slips across a square with pits. It has a rough and an exact sensor of its cell."""
    if not 4 <= side <= 500:
        raise InputError(f"side = {side}: it should be from 4 to 500.")
    goal, pit = side**2 - 1, np.random.default_rng(seed).random(side**2) < 0.08
    pit[[0, goal]] = False

    def cell(state: int, down: int, right: int) -> int:
        row, column = divmod(state, side)
        return min(max(row + down, 0), side - 1) * side + min(max(column + right, 0), side - 1)

    def spread(state: int, probs: dict[tuple[int, int], float]) -> dict[int, float]:
        found: dict[int, float] = defaultdict(float)
        for offset, p in probs.items():
            found[cell(state, *offset)] += p
        return found

    lines = [
        f"# A rover crosses {side} by {side} cells diagonally. A step costs 1, a pit 20.",
        f"discount: 0.998\nvalues: cost\nstates: {side**2}\nactions: {' '.join(MOVES)}",
        f"observations: {side**2}\nstart: 0\n",
        f"# Only the goal is seen for free.\nO: * : * : 0 1\nO: * : {goal} : 0 0",
        f"O: * : {goal} : {goal} 1\nT: * : {goal} : {goal} 1\nR: * : * : * : * 1",
        *(f"R: * : * : {state} : * 20" for state in np.flatnonzero(pit)),
        f"R: * : {goal} : * : * 0\n\nsensor: rough 0.1\nsensor: exact 0.4\nS: exact identity",
    ]
    blur = {(0, 0): 0.6} | dict.fromkeys(MOVES.values(), 0.1)
    for state in range(side**2):
        lines += [f"S: rough : {state} : {x} {p:.6g}" for x, p in spread(state, blur).items()]
        for name, (down, right) in MOVES.items() if state != goal else ():
            slips = {(down, right): 0.8, (right, down): 0.08, (-right, -down): 0.08, (0, 0): 0.04}
            lines += [f"T: {name} : {state} : {x} {p:.6g}" for x, p in spread(state, slips).items()]
    return "\n".join(lines) + "\n"
