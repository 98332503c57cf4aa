"""What kind of thing a column holds, by its heading, when it holds no field."""

import re
from functools import lru_cache
from typing import Literal

Kind = Literal[
    "side",  # debit or credit
    "document",  # a kind of posting, which may be a credit
    "reversal",  # yes: the row takes an amount back
    "claim_type",  # yes: the heading is the claim's type
    "status",  # yes: the heading is the claim's status
    "paid",
    "approval",  # no: the row may not count
    "objection",  # anything in it: the row may not count
    "count",  # of the claims in the row
    "exchange_rate",
    "adjustment",  # money that is added or taken off
    "total",
    "remark",
    "label",
    "unknown",
]

_WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![^\W\dA-Z_])|[#%]|\+/-")
_CURRENCY = re.compile(
    r"\b(?:currency|curr|cur|ccy|crcy|waers|hwaer|devise|moneda|valuta)\b|währung|currency"
)
_BOOKS = re.compile(
    r"\b(?:local|lc|company|group|reporting|ledger|functional|accounting|base|hwaer)\b|hauswährung"
)
_FLAG = r"(?:is )?(?:{})(?: (?:flag|flg|ind|indicator|claim|y n|yn))?"
_LABELS = (
    r"no|nr|num|number|#|id|code|key|ref|reference|name|date|dt|description|desc|group|org|contact|buyer"
    r"|owner|manager|phone|tel|telephone|fax|e ?mail|address|account|cent(?:er|re)|element"
)
_MEASURES = (
    r"hours?|hrs?|time|stunden|std|\w*zeit|aw|qty|quantity|menge|mileage|miles|km|kms|odometer|odo|distance"
    r"|laufleistung|age|days|months?|mis|year|week|quarter|period|weight|rate|unit (?:price|cost)|list price"
    r"|balance|saldo|running|cumulative|remaining|latitude|longitude|score|version|revision|engine"
    r"|displacement|voltage|temperature|pressure|size|srt|level|soc|confidence"
)
_PLACES = (
    r"vin|dealer|model|plant|country|region|market|city|zip|postcode|duns|iban|site"
    r"|company|technician|serial|batch|lot|order|line|item|row|user|tier|rating|on|at|by"
    r"|severity|priority|shift|condition|analyst"
)
_REMARKS = (
    r"comments?|remarks?|notes?|memo|text|narrative|details|complaint|cause|correction|bemerkung\w*|kommentar"
)
_ADJUSTMENTS = (
    r"deduct\w*|selbstbe\w+|franchise|excess|co ?pay\w*|caps?|capped|tax\w*|vat|gst|hst|mwst|ust|\w*steuer"
    r"|tva|iva|duty|sublet\w*|fremdleistung\w*|freight|shipping|towing|rental|loaner|handling|mark ?up"
    r"|discount|rabatt|skonto|rebate|surcharge|fees?|refund\w*|reduc\w+|recover\w*|share|liability"
    r"|responsibility|contribution|participation|offset|salvage"
    r"|(?:customer|dealer|supplier|insurer) (?:pa(?:y|id)|portion)"
)
_VAGUE_ADJUSTMENTS = (
    r"core(?! return)|misc\w*|other|sundry|adjust\w*|adj|credits?|cr|diagnostics?|travel|transport|carriage"
    r"|postage|storage|consumables|supplies|penalty|scale|multiplier"
)
_TOTALS = (
    r"\w*total|\w*amount|amt|sum|costs?|charges?|value|net|gross|paid|claimed|approved|debit|dr"
    r"|\w*betrag|gesamt\w*"
)


def _any(words: str) -> str:
    return rf"(?:.* )?(?:{words})(?: .*)?"


def _last(words: str) -> str:
    return rf"(?:.* )?(?:{words})"


def _patterns(*kinds: tuple[Kind, str]) -> tuple[tuple[Kind, re.Pattern[str]], ...]:
    return tuple((kind, re.compile(pattern)) for kind, pattern in kinds)


# The first that fits.
_OF_POSTINGS = _patterns(
    (
        "side",
        r"(?:(?:debit|deb|dr|d|soll|s) ?(?:or )?(?:credit|cred|cr|c|haben|h)"
        r"|(?:credit|cr|c) ?(?:or )?(?:debit|dr|d)"
        r"|debe haber|d a|af bij|借贷"
        r"|shkzg|drcrk|sign|\+/-)(?: (?:ind|indic|indicator|flag|code|kennzeichen|kz))?",
    ),
    (
        "document",
        r"(?:document|doc|transaction|trans|trx|txn|entry|posting|record|line|invoice|voucher) ?type(?: \w+)*"
        r"|belegart|blart|buchungsart|type"
        r"|posting key|bschl|buchungsschlüssel",
    ),
    ("reversal", _FLAG.format(r"reversal|reverse|rev|storno\w*|xreversal|credit memo")),
    ("claim_type", _FLAG.format("goodwill|good will|kulanz|recall|campaign")),
    ("status", _FLAG.format("rejected|denied|cancell?ed|void|voided")),
    ("paid", _FLAG.format("paid|claim paid|dealer paid")),
    (
        "approval",
        _FLAG.format(
            "(?:supplier )?(?:recoverable|chargeable|liable)|active|eligible|approved|accepted|valid|covered"
            "|claimable|billable|include|included|posted|received|(?:in |under )?warranty"
        ),
    ),
    (
        "count",
        r"(?:no|number|num|count|#) (?:of )?(?:claims|vehicles|repairs)"
        r"|(?:claims?|vehicles?) (?:count|qty|quantity)|claims|vehicles|count",
    ),
    ("exchange_rate", _any(r"(?:exchange|exch|fx|conversion|currency) ?rate|fx|kurs\w*|\w+kurs")),
    ("label", r"dealer credit (?:note|memo)(?: no| number)?"),
    (
        "objection",
        _any(
            r"recovered|credited|debited|recharged|charged back|chargeback"
            r"|(?:credit|debit) (?:note|memo)|reversed"
            r"|storniert|recall|campaign|goodwill|excluded?|disputed?|duplicate"
            r"|waived|written off|write off|deleted"
            r"|(?:invoiced|billed|charged) to (?:supplier|vendor)|deletion|on hold|do not|rolled up"
        ),
    ),
    ("objection", _last(r"(?:cancel\w+|void\w*|reject\w+|reversal|recovery) (?:date|on|ref|no|reason)")),
    ("label", _last(f"{_LABELS}|days|hours|time|distance")),
    ("adjustment", _any(_ADJUSTMENTS)),
    ("label", _any(_MEASURES)),
    ("adjustment", _any(_VAGUE_ADJUSTMENTS)),
    ("total", _any(_TOTALS)),
    ("remark", _any(_REMARKS)),
    ("label", _last(_PLACES)),
)
_OF_AGREEMENTS = _patterns(
    (
        "approval",
        _FLAG.format(
            "active|valid|signed|approved|current|in force|recoverable"
            "|(?:agreement |contract )?(?:status|state)"
        ),
    ),
    ("adjustment", _any(r"terminat\w+|cancel\w+|suspen\w+|successors?|replac\w+|supersed\w+|exclu\w+")),
    ("remark", _last(_REMARKS)),
    ("label", _last(_LABELS)),
    ("label", _any(r"payment terms?|incoterms?|(?:auto\w* )?renew\w*|lead time|vat reg\w*")),
    (
        "adjustment",
        _any(
            rf"{_ADJUSTMENTS}|{_VAGUE_ADJUSTMENTS}|max\w*|min|minimum|limit\w*|ceiling|threshold|basis"
            r"|except\w*|factor|ntf|nff|notice from|claim types?|dealer codes|standard time|distance"
            r"|mileage|months|goodwill|recalls?|rate|%|pct"
        ),
    ),
    ("label", _last(f"{_PLACES}|version|revision|created|modified|updated|signed|commodity|category|title")),
)


@lru_cache(maxsize=1024)
def words_of(heading: str) -> str:
    """`taxAmount` and `TAX_AMOUNT` are both `tax amount`."""
    return " ".join(_WORD.findall(heading.title() if heading.isupper() else heading)).lower()


def kind_of(heading: str, *, in_agreements: bool) -> Kind:
    words, kinds = words_of(heading), _OF_AGREEMENTS if in_agreements else _OF_POSTINGS
    if re.fullmatch("#[0-9]+", heading):
        return "unknown"
    return next((kind for kind, pattern in kinds if pattern.fullmatch(words)), "unknown")


def names_a_currency(heading: str) -> bool:
    return _CURRENCY.search(words_of(heading)) is not None


def is_of_the_books(heading: str) -> bool:
    """`Local Currency` is that of the ledger, which need not be that of the row."""
    return _BOOKS.search(words_of(heading)) is not None
