"""Currency codes and signs, and the one currency that a set of them names."""

from collections.abc import Collection

from recoup.core.errors import Refusal
from recoup.core.patterns import regex
from recoup.intake.fields import shown

_ISO_4217 = """
AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF
CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD
HNL HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD
MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN
PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY
TTD TWD TZS UAH UGX USD UYU UZS VED VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG
"""
CODES = frozenset(_ISO_4217.split())

# The first of each is what the sign means when nothing else says.
_SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "MXN", "SGD", "HKD", "TWD", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
}
_SIGNS = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "₺": "TRY",
    "ZŁ": "PLN",
    "KČ": "CZK",
    "￥": "¥",
    "US$": "USD",
    "C$": "CAD",
    "CA$": "CAD",
    "A$": "AUD",
    "AU$": "AUD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "S$": "SGD",
    "R$": "BRL",
    "MX$": "MXN",
    "$": "$",
    "¥": "¥",
}
_ALSO_WORDS = frozenset({"ALL", "BOB", "COP", "CUP", "GEL", "MAD", "MOP", "PEN", "RON", "RUB", "TOP", "TRY"})
_MARK = regex(r"(?<![A-Za-z])[A-Z]{1,2}\$|[^\W\d_]+|[^\w\s]")


def unit_of(mark: str) -> str | None:
    """The code that a mark stands for, the sign itself if several currencies share it, or None."""
    upper = mark.upper()
    if upper in CODES:
        return upper if upper == mark or upper not in _ALSO_WORDS else None
    return _SIGNS.get(upper)


def units_in(text: str) -> tuple[str, ...]:
    """The currencies that a heading or a number format names."""
    return tuple(filter(None, map(unit_of, _MARK.findall(text))))


def without_units(text: str) -> str:
    return _MARK.sub(lambda mark: " " if unit_of(mark[0]) else mark[0], text)


def fits(unit: str, currency: str) -> bool:
    return unit == currency or currency in _SHARED_SIGNS.get(unit, ())


def code_of(unit: str) -> str:
    return _SHARED_SIGNS.get(unit, (unit,))[0]


def read_currency(value: str) -> str:
    unit = unit_of(value.strip().upper())
    if unit is None:
        raise Refusal("invalid_field", f"the currency {shown(value)} is not an ISO 4217 code, such as USD")
    return code_of(unit)


def mixed_currencies(found: Collection[str], line: int | None = None) -> Refusal:
    cause = f"the currencies {' and '.join(found)} are mixed and are never added; send one packet for each"
    return Refusal("mixed_currency", cause, line)
