"""What the genai-prices library knows about a model. It is imported on first use, and never goes online."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from sessions_app.reading.spend import SIZE_STEPS

Rates = tuple[float, float, float, float, float]


@lru_cache(maxsize=4096)
def _priced(model: str, day: int) -> Any:
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(), model, genai_request_timestamp=datetime.fromtimestamp(day * 86_400 + 43_200, UTC))
    except (LookupError, ValueError, OverflowError):
        return None


def context_window(model: str, at: float) -> int | None:
    priced = _priced(model, int(at // 86_400))
    return priced.model.context_window if priced else None


@lru_cache(maxsize=4096)
def rates(model: str, day: int, size_step: int) -> Rates | None:
    """Dollars a token for input, cache writes, cache reads and output, and what an hour's cache write adds."""
    if not (priced := _priced(model, day)):
        return None
    size = SIZE_STEPS[size_step - 1] + 1 if size_step else 0

    def rate(name: str, otherwise: float) -> float:
        price = getattr(priced.model_price, name, None)
        if hasattr(price, "tiers"):
            price = next((tier.price for tier in reversed(price.tiers) if size > tier.start), price.base)  # type: ignore[union-attr]
        return otherwise if price is None else float(price) / 1e6

    fresh = rate("input_mtok", 0)
    written = rate("cache_write_mtok", fresh)
    for_an_hour = rate("cache_write_1h_mtok", written)
    return fresh, written, rate("cache_read_mtok", fresh), rate("output_mtok", 0), for_an_hour - written
