"""The `tuned` agent once more, slowly, with dicts, lists and ifs. It shares no package code.

It works in double precision, so that it does not depend on the order of the package's sums. Values
that were never trained are exactly 0 in either precision, and such ties go to the first index. Any
other tie, as for a place midway between two centres, is decided by the package's rounding. So `Log`
keeps the narrowest margin of any choice, and the tests take seeds for which it is wide.

`s` holds the settings by dotted path. HLO 0 is the goal.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count

import numpy as np

GOAL, ACTIONS = 0, 3


class Log:
    def __init__(self):
        self.events, self.closest = Counter(), np.inf

    def met(self, event, happened=True):
        self.events[event] += bool(happened)
        return happened

    def best(self, scores, unit=1):
        """The first index of the highest score."""
        ranked = sorted(scores, reverse=True)
        if len(ranked) > 1:
            self.closest = min(self.closest, (ranked[0] - ranked[1]) / unit)
        return list(scores).index(ranked[0])


# Tables are hashed as in the package, because collisions change what is learned.
def times(word):
    return word * 0x9E3779B1 % 2**32


def mix(word):
    return times(word) ^ times(word) >> 15


def advantage_step(s, level, chosen, value, reward, after):
    alpha, gamma, kappa = (s[f"agent.{level}.{k}"] for k in ("alpha", "gamma", "kappa"))
    return alpha * (value + (reward + gamma * after - value) / kappa - chosen)


class Aravq:
    """Its centres are places, and it measures with the inverse covariance of the first moves."""

    WARM_UP = 2000

    def __init__(self, s, log):
        self.s, self.log, self.centres, self.moves, self.steps = s, log, [], [], 0

    @property
    def size(self):
        return 1 + len(self.centres)

    def begin(self, place):
        return self.classify(place, 1)

    def step(self, before, place, hlo, terminal, radius):
        hlo = GOAL if terminal else self.classify(place, radius)
        self.steps += 1
        move = np.subtract(place, before)
        if self.steps <= self.WARM_UP and self.log.met("ordinary move", abs(move).max() == 1):
            self.moves.append(move)
        if self.steps == self.WARM_UP:
            moves = np.array(self.moves)
            self.precision = np.linalg.inv((0.1 * np.eye(4) + moves.T @ moves) / (1 + len(moves)))
        return hlo

    def classify(self, place, radius):
        if self.steps < self.WARM_UP:
            return 1
        gaps = [np.subtract(place, centre) for centre in self.centres]
        distances = [np.sqrt(gap @ self.precision @ gap) for gap in gaps]
        novel = all(d > radius * self.s["agent.delta"] for d in distances)
        if novel and not self.log.met("no room", self.size == self.s["agent.hlos"]):
            self.centres.append(place)
            return len(self.centres)
        return 1 + self.log.best([-d for d in distances], unit=10)


class Regions:
    """HLO 1 stands for an episode's start on a place that has no region."""

    def __init__(self, s, log, places):
        self.s, self.log, self.size, self.bits = s, log, 2, (32 * places).bit_length()
        self.region, self.depth, self.visits, self.owner = {}, {}, Counter(), {}

    def row(self, place):
        return mix(sum(mix(mix(x + times(k))) for k, x in enumerate(place, 1))) >> 32 - self.bits

    def begin(self, place):
        return self.region.get(place, 1)

    def step(self, before, place, hlo, terminal, radius):
        if terminal:
            return GOAL
        if place != before:
            self.grow(before, place)
        return self.region.get(place, hlo)

    def grow(self, before, place):
        if self.log.met("row taken", self.owner.setdefault(self.row(place), place) != place):
            return
        host, depth = self.region.get(before), self.depth.get(before, 0) + 1
        full = self.size == self.s["agent.hlos"]
        if place in self.region:
            if self.log.met("nearer", self.region[place] == host and depth < self.depth[place]):
                self.depth[place] = depth
        elif host and (depth <= self.s["agent.regions.radius"] or self.log.met("no room", full)):
            self.log.met("joined")
            self.region[place], self.depth[place] = host, depth
        elif self.log.met("founded", self.visits[place] >= 6 and not full):
            self.region[place], self.depth[place] = self.size, 0
            self.size += 1
        else:
            self.visits[place] += 1


class Rewards:
    """Finds the usual reward by Boyer and Moore's majority vote, over about 1,000 steps."""

    def __init__(self, gamma):
        self.gamma, self.candidate = gamma, None
        self.lead = self.steps = self.mean_gain = self.largest = 0

    def surplus(self, reward, terminal):
        if self.lead == 0:
            self.candidate = reward
        self.lead = min(self.lead + 1, 1000) if reward == self.candidate else self.lead - 1
        self.steps = min(self.steps + 1, 1000)
        if self.lead > self.steps / 2:
            reward -= self.candidate / (1 - self.gamma) if terminal else self.candidate
        self.mean_gain += (max(reward, 0) - self.mean_gain) / self.steps
        self.largest = max(self.largest, abs(reward))
        return reward


@dataclass
class Step:
    subpolicy: int
    start: int
    tiles: list
    action: int
    cost: float
    value: float  # V before it, or 0 in a search
    reached: int | None  # the HLO, if it changed
    last: bool  # of its attempt


class Tiles:
    def __init__(self, s, log):
        self.s, self.log, self.history = s, log, []
        self.table = defaultdict(lambda: np.zeros(ACTIONS))

    def rows(self, subpolicy, start, subgoal, tiles):
        command = mix(subpolicy * 2**24 + start * 2**12 + subgoal)
        keys = [tile * len(tiles) + tiling for tiling, tile in enumerate(tiles)]
        return [times(mix(command ^ key)) >> 32 - self.s["agent.tiles.bits"] for key in keys]

    def values(self, rows):
        return sum(self.table[row] for row in rows)

    def trained(self, rows, step, after):
        """New contents for the rows. All actions get a share of the change."""
        now = self.values(rows)
        change = advantage_step(self.s, "low", now[step.action], now.max(), -step.cost, after)
        shares = np.full(ACTIONS, self.s["agent.tiles.share"])
        shares[step.action] = 1
        return {row: self.table[row] + change * shares / len(rows) for row in rows}

    def learn(self, step, subgoal, next_tiles, searching):
        self.history.append(step)
        rows = self.rows(step.subpolicy, step.start, subgoal, step.tiles)
        if searching or step.reached == subgoal:
            direct = {row: self.table[row] for row in rows}
        elif step.reached is not None:
            direct = self.trained(rows, step, -self.s["agent.tiles.miss_cost"])
        else:
            ahead = self.values(self.rows(step.subpolicy, step.start, subgoal, next_tiles))
            direct = self.trained(rows, step, ahead.max())
        # Both start from the same weights. On a row that both use, the replay's change is lost.
        replayed = self.replay()
        self.log.met("replay overwritten", replayed.keys() & direct.keys())
        self.table.update(replayed | direct)

    def replay(self):
        """The k-th step of a block of 32 replays the k-th from the end of the block before."""
        block, k = divmod(len(self.history) - 1, 32)
        if block == 0:
            return {}
        i = 32 * block - 1 - k
        step = self.history[i]
        end = next((later for later in self.history[i : 32 * block] if later.last), None)
        if self.log.met("end unknown", end is None) or end.reached is None:
            return {}
        if step is not end:
            after = self.replayed_value
        elif end.reached == GOAL:
            after = 0
        else:
            after = self.s["agent.tiles.lookahead"] * self.history[i + 1].value
            self.log.met("lookahead", after != 0)
        rows = self.rows(step.subpolicy, step.start, end.reached, step.tiles)
        new = self.trained(rows, step, after)
        self.replayed_value = sum(new[row] for row in rows).max()
        return new


class Level:
    """One level of the graph. Values belong to a neighbour's slot, and outlive its eviction."""

    def __init__(self, s, log, commands):
        self.s, self.log, self.commands = s, log, range(commands)
        self.neighbours = defaultdict(list)
        self.table = defaultdict(float)  # by node, way in, command and slot
        self.cluster = {}  # of the nodes that joined another's

    def arrive(self, node, before=None):
        self.node, self.before = node, before
        self.attempts, self.reward, self.discount = 0, 0, 1

    def key(self, node, before, command, slot):
        around = self.neighbours[node]
        return node, 1 + around.index(before) if before in around else 0, command, slot

    def offers(self, node, before, command):
        slots = range(len(self.neighbours[node]))
        return [self.table[self.key(node, before, command, slot)] for slot in slots]

    def value(self, node, before, command):
        return max(self.offers(node, before, command), default=0)

    def choose(self, command, gumbel):
        """A slot, or None if nothing is known."""
        offers = [] if command is None else self.offers(self.node, self.before, command)
        if not any(offers):
            return None
        self.log.met("remembered", self.before in self.neighbours[self.node])
        scale = max(map(abs, offers))
        heat = self.s["agent.high.temperature"] * scale
        return self.log.best([x + heat * g for x, g in zip(offers, gumbel, strict=False)], scale)

    def slot_for(self, other):
        around = self.neighbours[self.node]
        if other in around:
            return around.index(other)
        if len(around) < self.s["agent.graph.neighbours"]:
            return len(around)
        self.log.met("evicted")
        slots = range(len(around))
        return min(slots, key=lambda i: max(self.table[self.node, 0, c, i] for c in self.commands))

    def learn(self, reached, targets):
        """Equations 1 and 2. `targets` has a reward and a next value for each command."""
        slot = None if reached == self.node else self.slot_for(reached)
        for command, (reward, after) in enumerate(targets):
            value = self.value(self.node, self.before, command)
            if slot is not None:
                key = self.key(self.node, self.before, command, slot)
                change = advantage_step(self.s, "high", self.table[key], value, reward, after)
                self.table[key] += change
            if self.slot not in (None, slot):
                key = self.key(self.node, self.before, command, self.slot)
                floor = min(reward + self.s["agent.high.gamma"] * after, 0)
                self.log.met("missed at a cost", floor < 0)
                self.table[key] += self.s["agent.graph.alpha_missed"] * (floor - self.table[key])
        if slot is not None:
            self.neighbours[self.node][slot : slot + 1] = [reached]


class Graph:
    """`levels[0]` has the HLOs as its nodes."""

    def __init__(self, s, log):
        self.s, self.log, self.visits = s, log, Counter()
        commands = [s["agent.graph.neighbours"]] * (s["agent.graph.levels"] - 2) + [1]
        self.levels = [Level(s, log, n) for n in commands]

    def nodes(self, hlo):
        """The node that holds an HLO, at each level."""
        found = [hlo]
        for level in self.levels[:-1]:
            found.append(level.cluster.get(found[-1], found[-1]))
        return found

    def begin(self, hlo):
        for level, node in zip(self.levels, self.nodes(hlo), strict=True):
            level.arrive(node)

    def choose(self, noise):
        """The subgoal, or None for a search."""
        chance, gumbels = np.exp(-np.exp(-noise[0])), np.reshape(noise[1:], (len(self.levels), -1))
        command, lowest = 0, self.levels[0]
        for level, gumbel in zip(self.levels[::-1], gumbels[::-1], strict=True):
            command = level.slot = level.choose(command, gumbel)
        around = lowest.neighbours[lowest.node]
        self.log.met("no value", command is None)
        if command is None and self.s["agent.graph.roam"] and around and chance >= 0.5:
            self.log.met("roamed")
            novelty = [-np.log(1 + self.visits[hlo]) for hlo in around]
            lowest.slot = self.log.best(novelty + 0.25 * gumbels[0][: len(around)])
        impatience = min(self.s["agent.graph.impatience"] * (self.visits[lowest.node] - 1), 0.5)
        if lowest.slot is not None and self.log.met("impatient", chance < impatience):
            lowest.slot = None
        return None if lowest.slot is None else around[lowest.slot]

    def group(self, start, seen, split):
        """A node that was never left joins the cluster from which it is entered."""
        for i, level in enumerate(self.levels[:-1]):
            host, node = self.nodes(start)[i + 1], self.nodes(seen)[i]
            joined = list(level.cluster.values())
            alone = node not in level.cluster and node not in joined
            if node not in (GOAL, host) and alone and not level.neighbours[node]:
                full = 1 + joined.count(host) >= self.s["agent.graph.district"]
                if split or not self.log.met("cluster full", full):
                    self.log.met("clustered")
                    level.cluster[node] = host

    def learn(self, start, seen, landing, reward, discount, split):
        """`landing` is where the next attempt starts. In a continuing task it is not the goal."""
        self.group(start, seen, split)
        above = None  # the slot that the level above has reached
        for i, level in reversed(list(enumerate(self.levels))):
            reached, node = self.nodes(seen)[i], self.nodes(landing)[i]
            level.attempts += 1
            level.reward += level.discount * reward
            level.discount *= discount ** (1 / 3**i)
            left = reached != level.node
            if i and not (left or level.attempts == 64 or self.levels[i - 1].slot is None):
                self.log.met("stayed in cluster")
                above = None
                continue
            before = None if reached == GOAL else level.node if left else level.before
            after = [level.discount * level.value(node, before, c) for c in level.commands]
            if level is self.levels[-1]:
                targets = [(level.reward, after[0])]
            elif self.log.met("left cluster", above is not None):
                targets = [(level.discount * (c == above), 0) for c in level.commands]
            else:
                targets = [(0, value) for value in after]
            above = level.slot_for(reached) if left else None
            level.learn(reached, targets)
            level.arrive(node, before)
        self.visits[start] += 1
        if seen == GOAL:
            self.visits.clear()


class Splitting:
    def __init__(self, s, log):
        self.s, self.log, self.failures, self.goals = s, log, Counter(), 0
        self.origins = defaultdict(list)  # by HLO and neighbour, where successful attempts began

    def elsewhere(self, start, subgoal, place):
        origins = self.origins.get((start, subgoal), [])
        if len(origins) < self.s["agent.split.successes"]:
            return False
        axes = zip(place, zip(*origins, strict=True), strict=True)
        return any(not min(known) <= x <= max(known) for x, known in axes)

    def radius(self, start, elsewhere, visits):
        """The factor on delta for the attempt's first step."""
        if elsewhere and self.failures[start] >= self.s["agent.split.failures"]:
            return 0.1
        if visits >= self.s["agent.split.returns"] and self.goals >= self.s["agent.split.goals"]:
            return 0.4
        return 1

    def learn(self, start, seen, place, new, failed, split):
        if seen != start:
            self.origins[start, seen] = [place] if new else [*self.origins[start, seen], place]
        self.failures[start] += failed
        self.goals = 0 if split else self.goals + (seen == GOAL)
        if split or seen == GOAL:
            self.failures.clear()


class SlowTuned:
    def __init__(self, world, s, noise):
        self.world, self.s, self.noise, self.log = world, s, noise, Log()
        self.positions = s["env.senses"] == "position"
        if self.positions:
            self.hlos, self.splitting = Regions(s, self.log, len(world.floor) + 1), None
        else:
            self.hlos, self.splitting = Aravq(s, self.log), Splitting(s, self.log)
        self.graph, self.low = Graph(s, self.log), Tiles(s, self.log)
        self.scale = Rewards(s["agent.graph.step_gamma"])
        self.c = np.zeros((s["agent.hlos"], s["agent.hlos"], s["agent.subpolicies"]))
        self.t, self.glimpse, self.repeat = 0, GOAL, None
        self.rewards, self.goals, self.episodes = [], [], []

    def train(self, steps):
        self.steps = steps
        while self.t < steps:
            noise = self.noise.reset(self.t)
            self.put(noise.start)
            self.sense(noise.sensors)
            start = self.hlo = self.hlos.begin(self.place)
            self.graph.begin(start)
            self.began, self.over = self.t, False
            while not self.over and self.t < steps:
                start = self.attempt(start)
            if self.over:
                self.episodes.append((self.t, self.t - self.began))

    def put(self, start):
        self.cell, self.heading = self.world.floor[start // 4], start % 4

    def sense(self, noise):
        features, distances = self.world.sense(self.cell, self.heading, *noise)
        if self.positions:
            self.place, views = self.cell, [4096 * self.cell[0] + self.cell[1]]
        else:
            self.place = tuple(round(d) for d in distances)
            views = [*self.place[:2], sum(int(bit) << k for k, bit in enumerate(features[4:12]))]
        self.tiles = [4 * view + self.heading for view in views]

    def attempt(self, start):
        s, log, noise = self.s, self.log, self.noise.open(self.t)
        subgoal = self.graph.choose(noise.subgoal)
        capable = np.zeros(len(noise.subpolicy)) if subgoal is None else self.c[start, subgoal]
        heat = s.get("agent.capability.temperature", 1)
        subpolicy, searching = log.best(capable / heat + noise.subpolicy), not capable.any()
        origin, hlos, elsewhere, radius = self.place, self.hlos.size, False, 1
        if self.splitting:
            elsewhere = self.splitting.elsewhere(start, subgoal, origin)
            radius = self.splitting.radius(start, elsewhere, self.graph.visits[start])

        aim, gamma, reward = start if subgoal is None else subgoal, self.scale.gamma, 0
        for steps in count(1):
            if self.t == self.steps:
                return start
            tiles = self.tiles
            values = self.low.values(self.low.rows(subpolicy, start, aim, tiles))
            action, seen, surplus = self.step(
                None if searching else values, start, aim, radius if steps == 1 else 1
            )
            reward += gamma ** (steps - 1) * surplus
            penalty = -surplus / self.scale.largest if log.met("penalty", surplus < 0) else 0
            cost = 1 + s["agent.tiles.miss_cost"] * penalty
            last = seen != start or self.over or steps == s["agent.subpolicy_timeout"]
            value, reached = 0 if searching else values.max(), None if seen == start else seen
            step = Step(subpolicy, start, tiles, action, cost, value, reached, last)
            self.low.learn(step, aim, self.tiles, searching)
            if last:
                break

        log.met("timed out" if seen == start else "reached" if seen == subgoal else "strayed")
        self.credit(self.c[start, :, subpolicy], subgoal, reached, steps)
        split = log.met(f"split at {radius}", radius < 1 and self.hlos.size > hlos)
        if self.splitting:
            new = seen not in self.graph.levels[0].neighbours[start]
            self.splitting.learn(start, seen, origin, new, elsewhere and seen != subgoal, split)
        landing = self.hlo if seen == GOAL else seen
        self.graph.learn(start, seen, landing, reward, gamma**steps, split)
        return landing

    def credit(self, c, subgoal, reached, steps):
        """Equations 3 and 4. With one subpolicy their rates cannot be set, and are the paper's."""
        rates = {"alpha_reached": 0.002, "alpha_missed": 0.00004, "gamma": 0.99}
        up, down, gamma = (self.s.get(f"agent.capability.{k}", x) for k, x in rates.items())
        if reached is not None:
            c[reached] += up * (gamma**steps - c[reached])
        if subgoal not in (None, reached):
            c[subgoal] -= down * c[subgoal]

    def step(self, values, start, subgoal, radius):
        """`values` is None in a search. Returns the action, the HLO believed, and the surplus."""
        s, log, (world_noise, noise) = self.s, self.log, self.noise.step(self.t)
        if values is None:
            log.met("momentum", self.repeat is not None)
            scores = [s["agent.search.momentum"] * (a == self.repeat) for a in range(ACTIONS)]
        else:
            scores = values / s["agent.low.temperature"]
        action = log.best(np.add(scores, noise.action))

        self.cell, self.heading = self.world.move(self.cell, self.heading, action, world_noise.slip)
        self.t += 1
        terminal = at_goal = self.world.text[self.cell] == "G"
        self.rewards.append(s["env.goal_reward"] if at_goal else s["env.step_reward"])
        self.goals.append(at_goal)
        if not s["env.continuing"]:
            self.over = at_goal or log.met("truncated", self.t - self.began == s["env.timeout"])
        elif at_goal:
            self.put(world_noise.start)
            terminal = False
        before, was = self.place, self.hlo
        self.sense(world_noise.sensors)
        self.repeat = None if self.place == before else action

        seen = self.hlo = self.hlos.step(before, self.place, was, terminal, radius)
        if self.hlo not in (was, GOAL) and noise.confusion < 2**16:
            seen = 1 + noise.confusion * (self.hlos.size - 1) // 2**16
            log.met("confused", seen != self.hlo)
        believed = seen in (start, subgoal, GOAL) or log.met("confirmed", seen == self.glimpse)
        self.glimpse = seen
        if log.met("doubted", not believed):
            seen = start
        surplus = self.scale.surplus(self.rewards[-1], terminal)
        if log.met("stood out", surplus > 1.5 * self.scale.mean_gain):
            seen = GOAL
        return action, seen, surplus
