"""The words of `.pomdp` files, and the line on which each stands."""

import re
from collections.abc import Mapping
from itertools import accumulate

import numpy as np

from envs_jax._config.errors import InputError

END = ""
MAX_NUMBER = 1e20


class Tokens:
    """Lines are only counted for an error, which keeps reading quick."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` are read one after the other. Their keys name them."""
        self._texts = {k: re.sub("#.*", "", x).replace(":", " : ") for k, x in texts.items()}
        self.all: list[str] = []
        for text in self._texts.values():
            self.all += text.split()
        self.all += [END] * 3  # so that looking ahead needs no test
        self.at = 0

    def take(self) -> str:
        if (word := self.all[self.at]) == END:
            raise self.error("The file ends in the middle of this entry.", self.at - 1)
        self.at += 1
        return word

    def takes(self, word: str) -> bool:
        """Moves on if that word is next, in any letter case."""
        found = self.all[self.at].lower() == word
        self.at += found
        return found

    def entry_begins(self, at: int) -> bool:
        word, second, third = self.all[at : at + 3]
        two_words = third == ":" and second.lower() in ("include", "exclude")
        return word == END or second == ":" or (two_words and word.lower() == "start")

    def rest(self) -> list[str]:
        """Takes the words up to the next entry."""
        first = self.at
        while not self.entry_begins(self.at):
            self.at += 1
        return self.all[first : self.at]

    def number(self) -> float:
        word = self.take()
        if not is_number(word):
            raise self.error(f"A number should stand here, not {word!r}.", self.at - 1)
        return float(word)

    def numbers(self, count: int, entry: int) -> np.ndarray:
        """Takes exactly so many, for the entry that begins at that word."""
        first, words = self.at, self.all[self.at : self.at + count]
        try:
            values = np.array(words, float)
        except ValueError:
            values = np.array([np.nan])
        if (np.abs(values) <= MAX_NUMBER).all() and not is_number(self.all[first + count]):
            self.at += count
            return values
        for i, word in enumerate(words := self.rest()):
            if not is_number(word):
                raise self.error(f"A number should stand here, not {word!r}.", first + i)
        raise self.error(f"This entry needs {count:,} numbers, and has {len(words):,}.", entry)

    def error(self, problem: str, at: int | None) -> InputError:
        """About the word with that index, if any."""
        if at is None:
            return InputError(f"{next(iter(self._texts))}: {problem}")
        for name, text in self._texts.items():
            ends = list(accumulate(len(line.split()) for line in text.split("\n")))
            if at < ends[-1]:
                return InputError(
                    f"{name}, line {np.searchsorted(ends, at, 'right') + 1}: {problem}"
                )
            at -= ends[-1]
        return self.error(problem, None)


def is_number(word: str) -> bool:
    try:
        return abs(float(word)) <= MAX_NUMBER
    except ValueError:
        return False
