"""Checks the numbers that configure algorithms, aggregators and samplers."""

import math
import numbers


def checked_number(
    value: object, name: str, least: float = -math.inf, most: float = math.inf, *, ends: bool = True
) -> float:
    """Returns the argument `name`, a finite number from `least` to `most`, or between them."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"`{name}` must be a number, not {type(value).__name__}.")
    number = float(value)
    if not (math.isfinite(number) and least <= number <= most) or (
        not ends and number in (least, most)
    ):
        words = ("at least", "at most") if ends else ("above", "below")
        limits = [
            f"{word} {limit:g}"
            for word, limit in zip(words, (least, most), strict=True)
            if math.isfinite(limit)
        ]
        raise ValueError(f"`{name}` must be {' and '.join(['finite', *limits])}, not {value}.")
    return number
