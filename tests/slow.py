"""The office and HASSLE once more, slowly, in double precision, straight from the paper.

It shares no code with the package, and uses none of its speed tricks: rays are walked on the text,
and the subpolicies see all 36 inputs.
"""

from collections import Counter
from functools import cache

import numpy as np

COMPASS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


class SlowOffice:
    def __init__(self, text, goal_range=8, view="half-plane"):
        self.text = {(y, x): c for y, row in enumerate(text.split()) for x, c in enumerate(row)}
        self.labels = {place: int(c) for place, c in self.text.items() if c.isdigit()}
        self.text |= dict.fromkeys(self.labels, ".")
        self.floor = [place for place, c in self.text.items() if c == "."]
        self.goal_range, self.view = goal_range, view
        self.look = cache(self.look)

    def beyond(self, place, direction, cells):
        dy, dx = COMPASS[direction]
        place = place[0] + cells * dy, place[1] + cells * dx
        return place, self.text.get(place, "#")

    def move(self, place, heading, action, slip):
        """`slip` is 4 for none."""
        if action == 0:
            direction = heading if slip == 4 else slip
            target, kind = self.beyond(place, direction, 1)
            if kind == "D":
                target, kind = self.beyond(place, direction, 2)
            return target if kind in ".G" else place, heading
        turn = {1: -1, 2: 1}[action] if slip == 4 else 0 if slip < 2 else 2
        return place, (heading + turn) % 4

    def room(self, place):
        """The cells that are joined to `place` without a door, and the doors around them."""
        found = [place]
        for here in found:
            if self.text[here] != "D":
                around = [self.beyond(here, k, 1) for k in range(4)]
                found += [cell for cell, kind in around if kind != "#" and cell not in found]
        return found

    def look(self, place, direction):
        distance, (dy, dx), door, goal = 1, COMPASS[direction], False, False
        while self.beyond(place, direction, distance)[1] in ".G":
            distance += 1
        for target in self.room(place):
            y, x = np.subtract(target, place)
            ahead, aside = y * dy + x * dx, abs(y * dx - x * dy)
            widest = {"half-plane": np.inf, "sector": ahead, "ray": 0}[self.view]
            if 0 < ahead <= distance and aside <= widest:
                door |= self.text[target] == "D"
                goal |= self.text[target] == "G" and max(ahead, aside) <= self.goal_range
        return distance, door, goal

    def sense(self, place, heading, sonar=(0, 0, 0, 0), wrong=0):
        distance, door, goal = np.array([self.look(place, k) for k in range(4)], float).T
        distance = distance + sonar
        order = [(heading + k) % 4 for k in range(4)]
        bits = [abs(x - (wrong >> k & 1)) for k, x in enumerate([*door[order], *goal[order]])]
        return np.array([*1 / distance[order], *bits, *np.eye(4)[heading]]), distance


class SlowHassle:
    """`s` holds the settings by dotted path, `weights` is [subpolicy, action, 36 inputs]."""

    def __init__(self, world, s, weights, noise):
        self.world, self.s, self.weights, self.noise = world, s, weights, noise
        self.hlos = s["agent.hlos"]
        self.high = np.full((self.hlos, self.hlos), s["agent.initial_high"])
        self.c = np.zeros((self.hlos, self.hlos, len(weights)))
        self.models, self.t, self.episodes, self.events = [], 0, [], Counter()

    def train(self, steps):
        self.steps = steps
        while self.t < steps:
            self.episode()

    def episode(self):
        noise = self.noise.reset(self.t)
        self.place, self.heading = self.world.floor[noise.start // 4], noise.start % 4
        self.x, distance = self.world.sense(self.place, self.heading, *noise.sensors)
        start = self.hlo = self.aravq(distance)
        self.began, self.over = self.t, False
        while not self.over and self.t < self.steps:
            start = self.attempt(start)
        if self.over:
            self.episodes.append((self.t, self.t - self.began, start == 0))

    def attempt(self, start):
        s, noise, began = self.s, self.noise.open(self.t), self.t
        heat = self.temperature("high")
        subgoal = max(
            self.offered(start), key=lambda g: self.high[start, g] / heat + noise.subgoal[g]
        )
        i = np.argmax(self.c[start, subgoal] / s["agent.capability.temperature"] + noise.subpolicy)
        heat, seen = self.temperature("low"), start
        while seen == start and not self.over and self.t - began < s["agent.subpolicy_timeout"]:
            if self.t == self.steps:
                return start
            seen = self.step(self.weights[i], start, subgoal, heat)
        if seen != start:
            value = max(self.high[start, g] for g in self.offered(start))
            after = max(self.high[seen, g] for g in self.offered(seen)) if seen else 0
            reward = s["env.goal_reward"] if seen == 0 else 0
            self.high[start, seen] += self.change(
                "high", self.high[start, seen], value, reward, after
            )
            target = s["agent.capability.gamma"] ** (self.t - began)
            self.c[start, seen, i] += s["agent.capability.alpha_reached"] * (
                target - self.c[start, seen, i]
            )
        if seen != subgoal:
            self.high[start, subgoal] -= s["agent.high.alpha"] * self.high[start, subgoal]
            self.c[start, subgoal, i] -= (
                s["agent.capability.alpha_missed"] * self.c[start, subgoal, i]
            )
        self.events[
            "timed out" if seen == start else "reached" if seen == subgoal else "strayed"
        ] += 1
        return seen

    def step(self, weights, start, subgoal, heat):
        world_noise, noise = self.noise.step(self.t)
        inputs = self.inputs(start, subgoal)
        now = weights @ inputs
        action = int(np.argmax(now / heat + noise.action))
        self.place, self.heading = self.world.move(
            self.place, self.heading, action, world_noise.slip
        )
        self.x, distance = self.world.sense(self.place, self.heading, *world_noise.sensors)
        self.t += 1
        at_goal, before = self.world.text[self.place] == "G", self.hlo
        seen = self.hlo = 0 if at_goal else self.aravq(distance)
        exposed = self.hlo != before or self.s["agent.hlo_noise_mode"] == "every_step"
        if not exposed and self.s["agent.hlo_noise_mode"] == "until_change":
            seen = start
        if exposed and not at_goal and noise.confusion < 2**16:
            seen = 1 + int(noise.confusion / 2**16 * len(self.models))
            self.events["confused"] += seen != self.hlo
        self.over = at_goal or self.t - self.began == self.s["env.timeout"]
        after = (weights @ self.inputs(start, subgoal)).max() if seen == start else 0
        weights[action] += (
            self.change("low", now[action], now.max(), seen == subgoal, after) * inputs
        )
        return seen

    def inputs(self, start, subgoal):
        gains = [self.s[f"agent.gains.{name}"] for name in ("distance", "door", "goal", "heading")]
        command = self.s["agent.command_gain"] * np.eye(self.hlos)[[start, subgoal]].ravel()
        x = self.x.copy()
        if self.s["agent.distance_code"] == "linear":
            x[:4] = 1 / x[:4] / 500
        return np.concatenate([np.repeat(gains, 4) * x, command])

    def change(self, level, chosen, value, reward, after):
        alpha, gamma, kappa = (self.s[f"agent.{level}.{k}"] for k in ("alpha", "gamma", "kappa"))
        return alpha * (value + (reward + gamma * after - value) / kappa - chosen)

    def temperature(self, level):
        final, heat, span = (
            self.s.get(f"agent.{level}.{k}", 1) for k in ("temperature", "heat", "cooling_steps")
        )
        return final * heat ** max(1 - self.t / span, 0)

    def offered(self, start):
        return [g for g in range(len(self.models) + 1) if g != start]

    def aravq(self, distance):
        if self.world.labels:
            self.models = [None] * max(self.world.labels.values())
            return self.world.labels[self.place]
        gaps = [np.linalg.norm(distance - model) for model in self.models]
        if all(gap > self.s["agent.delta"] for gap in gaps) and len(gaps) < self.hlos - 1:
            self.models.append(distance)
            return len(self.models)
        return 1 + int(np.argmin(gaps))
