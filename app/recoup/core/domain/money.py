"""Money is an integer count of a currency's smallest unit, called cents whatever the currency."""

from functools import lru_cache

from babel.numbers import get_currency_precision

# 10,000 lines at this bound still sum inside 64 bits.
MAX_AMOUNT_CENTS = 10**13
NO_CURRENCY = "XXX"  # ISO 4217's own: a claim's amounts are hundredths of a currency that it did not state

# CLDR gives the decimals in daily use. For these, ISO 4217 has more, and stored amounts follow it.
_ISO_DECIMALS = {
    **dict.fromkeys("AFN ALL COP HUF IDR IRR KPW LAK LBP MGA MMK PKR RSD SOS SYP YER".split(), 2),  # noqa: SIM905
    "IQD": 3,
}
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}


@lru_cache(maxsize=256)
def decimals(currency: str) -> int:
    """Digits after the point, by ISO 4217."""
    return _ISO_DECIMALS.get(currency, get_currency_precision(currency))


def format_money(cents: int, currency: str) -> str:
    places = decimals(currency)
    whole, fraction = divmod(abs(cents), 10**places)
    number = f"{whole:,}.{fraction:0{places}d}" if places else f"{whole:,}"
    return f"{'-' if cents < 0 else ''}{_SIGNS.get(currency, currency + ' ')}{number}"
