"""Adds messages' tokens up as far as a report allows."""

from bisect import bisect_left
from collections.abc import Iterable

from sessions_app.facts import Spend

SLOT_SECONDS = 900  # every time zone's midnight falls on one
# Some models cost more for each token once a request's input passes one of these sizes.
SIZE_STEPS = (128_000, 200_000, 272_000)

# The slot, the model, how many steps the requests had passed, the number of messages, and the five counts of a Spend.
SpendRow = tuple[int, str, int, int, int, int, int, int, int]


def add_up(messages: Iterable[Spend]) -> list[SpendRow]:
    groups: dict[tuple[float, str, int], list[Spend]] = {}
    for message in messages:
        key = (message[0] // SLOT_SECONDS, message[1], bisect_left(SIZE_STEPS, message[2] + message[3] + message[4]))
        if key in groups:
            groups[key].append(message)
        else:
            groups[key] = [message]
    return [
        (int(slot), model, step, len(group), *map(sum, list(zip(*group, strict=True))[2:]))  # type: ignore[misc]
        for (slot, model, step), group in groups.items()
    ]
