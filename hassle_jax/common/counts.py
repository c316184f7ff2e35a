"""Whole numbers as people type them."""

import re
from decimal import Decimal

from envs_jax._config.errors import InputError


def whole_number(text: str) -> int:
    """1500000, 1_500_000, 1,500,000, 1.5e6 or 1.5M."""
    pattern = r"(-?(?:\d{1,3}(?:,\d{3})+|\d+(?:_\d+)*)(?:\.\d+)?(?:e\+?\d\d?)?)([km]?)"
    if match := re.fullmatch(pattern, text.strip().lower()):
        number = Decimal(match[1].replace(",", "")) * {"": 1, "k": 10**3, "m": 10**6}[match[2]]
        # In some countries 500.000 is half a million.
        if number == int(number) and not re.fullmatch(r".*\.\d{3}", match[0]):
            return int(number)
    raise InputError(f"{text!r} is not a whole number such as 1500000, 1_500_000 or 1.5M.")
