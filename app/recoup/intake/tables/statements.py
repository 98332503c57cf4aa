"""What free text says about a table's money: a title, a footer, a sheet's name or a remark."""

import re
from functools import lru_cache

from recoup.intake.values.currencies import is_widely_used

MAX_TEXT_CHARS = 2_000

_SCALE = re.compile(
    r"\b(?:in|en|em|i) (?:\S{1,4} )?(?:thousands?|millions?|hundreds|lakhs?|crores?"
    r"|tausend|milliers|miles de|tusental|migliaia|milhares|duizenden"
    r"|1[,.' ]?000s?(?![0-9,.]| ?(?:km|mi|veh|unit))|000s?)\b|\((?:\S{1,4} )?(?:thousands|millions)\b"
    r"|\b(?:thousands?|millions?)(?: of)? (?:dollars|euros?|pounds|yen|[$€£])"
    r"|\ben miles\b|\b(?:w tys|v tis)\b|\bunits?: 1[,.' ]?000$|천원|백만원"
    r"|\b(?:tsd|mio|tkr|mkr)\b|千円|百万円|万元|千元"
    r"|(?<![0-9])(?:['’$€£(] ?000|\b000['’]?s)\b|\b[x×] ?1[,.' ]?000\b|\b[kmt] ?[$€£]|[$€£] ?(?:k|m|mn|mm)\b"
    r"|^(?:\w+: )?(?:thousands|millions|tausend)$"
    r"|\bin (?:k|mn)\b(?![-0-9])|\b(?:thousands|millions) of (?-i:[A-Z])",
    re.IGNORECASE,
)
_SCALED_CODE = re.compile(r"\b[kKMT] ?([A-Z]{3})\b|\b([A-Z]{3}) ?(?:k|m|mn|000|thousands?|millions?)\b")
_SCALED_HEADING = re.compile(
    r"thousand|million|(?<![0-9])000s?\b|\b[kt](?:eur|usd)\b|[(\[][km][)\]]", re.IGNORECASE
)
_DISTANCE = re.compile(
    r"\b(?:mileage|odometer|distance|km|volumes?|quantit\w+)\b[^.;,]{0,12}$", re.IGNORECASE
)
_CENTS = re.compile(r"\bin (?:\w+ )?(?:cents|pence|minor units)\b", re.IGNORECASE)

_SUM = r"(?:[$€£¥] ?|(?-i:[A-Z]{3}) )?[0-9][0-9,.]*+(?![-/]| ?(?:rows|records|lines|hits|results))"
_TERM = re.compile(
    r"[0-9] ?(?:%|pct\b|per ?cent)|\bcap:? ?[$€£¥]|\bup to [$€£¥]"
    r"|\b(?:deduct\w*|selbstbe\w+|capped|ceiling|rebates?|discount\w*|mark-?ups?|cap (?:of|at|per|is|applies)"
    rf"|(?:cap:|max\.?|maximum|minimum|limit|excess|less(?: credits?(?: \w+)?)?)(?: of| is|:)? {_SUM}"
    r"|limited to|not (?:to )?exceed|(?<!row )(?<!line )(?<!record )(?<!cost )(?<!average )per claim"
    r"|(?:not|non|no longer)[- ](?:be )?(?:recover|claim|charge|reimburs|covered|eligible)\w*|parts only"
    r"|labou?r (?:is )?(?:excluded|not)|do not (?:claim|charge|debit|recover|include)"
    r"|(?:already|previously) (?:been )?(?:recovered|credited|paid|settled|charged|claimed|debited|refunded)"
    r"|(?:incl\w*\.?|inkl\.?|gross of) (?:\w+ )?(?:vat|tax|gst|mwst|freight|handling)|handling (?:fee|charge)"
    r"|(?:was|were|been|is|are) (?:reversed|rejected|cancell?ed|withdrawn|waived|refunded|credited|goodwill)"
    r"|not yet paid|estimated (?:costs|amounts)|waived|written off|50[/:]50)(?![a-z])",
    re.IGNORECASE,
)
_CONDITION = re.compile(
    r"[$€£¥] ?[0-9]|\b(?:usd|eur|gbp) ?[0-9]"
    r"|[0-9] ?(?:[$€£¥]|(?:k|km|miles|mi|months?|years?|hours?|hrs?|usd|eur|gbp)\b)"
    r"|\b(?:(?<!use )only|except\w*|excl(?:u\w+)?(?!\.? (?:of )?(?:vat|tax))|unless|cap [0-9,.]++(?!-)"
    r"|do not (?:bill|invoice)|(?:claims?|repairs?) (?:are |is )?free|nur"
    r"|limits?|threshold|half|no (?:labou?r|recovery|claims?)"
    r"|terminated|suspended|superseded|replaces|expired|cancell?ed|disputed?|not (?:yet )?signed|unsigned"
    r"|subject to|ntf|nff|no fault|goodwill|recalls?|sublet|freight|net price|dealer net)\b",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"[$€£¥] ?[0-9]|[0-9] ?[$€£¥]|(?<![0-9.:])[0-9][0-9,]*[.,][0-9]{2}(?![0-9]|[.:][0-9])")
_RENEWAL = re.compile(
    r"\b(?:renew|review|extend|audit|meet)\w*[^.;]{0,30}?(?:months?|years?)\b", re.IGNORECASE
)
_OTHER_CLAIMS = re.compile(
    r"\W*(?:less:? )?(?:rejected|denied|declined|cancell?ed|void(?:ed)?|unpaid|goodwill"
    r"|recalls?|campaigns?|reversals?|reversed|stornos?|cancellations|do not use|superseded)"
    r"(?: claims?\b.*|\W*)",
    re.IGNORECASE,
)
_CREDITS = re.compile(
    r"\W*(?:less:? )?(?:credits|credit (?:note|memo)s|refunds|gutschriften)\W*", re.IGNORECASE
)
_NOT_WARRANTY = (
    r"good ?will|kulanz|(?:safety )?recall(?! \D)"
    r"|(?:partial )?(?:reversal|duplicate|cancellation) of(?= \S*\d)"
    r"|(?:already|previously) (?:recovered|credited|debited|charged back)|paid in error|do not (?:bill|claim)"
)
# These are also said of parts, so they count in a remark but not in a finding.
_NOT_PAID = (
    r"rejected|denied|declined|cancell?ed|void(?:ed)?|withdrawn|reversed|reversal|storno|duplicate|not paid"
)
_CLAUSE = (
    r"(?:^|[;:,.(]|\s-)\s*(?:(?:this|claim|dealer|was|is|now|an?|paid as) ){{0,4}}(?:{})"
    r"(?: (?:claim|repair|payment))?(?: (?:(?:in|on) )?\S{{0,40}}\d[a-z]?| by (?:audit|dealer|oem))?"
    r"\s*(?:$|[;:,.)!]|- )(?!\s*(?:no|none|n/?a?)\W*(?:$|[;,.]))"
)
_WITHDRAWN = re.compile(_CLAUSE.format(f"{_NOT_WARRANTY}|{_NOT_PAID}"), re.IGNORECASE)
_OUT_OF_WARRANTY = re.compile(_CLAUSE.format(_NOT_WARRANTY), re.IGNORECASE)


def is_scaled(text: str) -> bool:
    """Whether it says that amounts are in thousands, or the like."""
    codes = (found[1] or found[2] for found in _SCALED_CODE.finditer(text))
    scales = (found for found in _SCALE.finditer(text) if not _DISTANCE.search(text[: found.start()]))
    return any(map(is_widely_used, codes)) or any(scales)


def heading_is_scaled(heading: str) -> bool:
    return is_scaled(heading) or _SCALED_HEADING.search(heading) is not None


def is_in_cents(text: str) -> bool:
    return _CENTS.search(text) is not None


def states_a_term(text: str) -> bool:
    return _TERM.search(text[:MAX_TEXT_CHARS]) is not None


def states_a_sum(text: str) -> bool:
    """Other than a total."""
    return _AMOUNT.search(text) is not None and not text.lower().startswith(("total", "grand total"))


def qualifies_an_agreement(text: str) -> bool:
    """Beside an agreement, any sum, period or condition may be a term."""
    return states_a_term(text) or _CONDITION.search(_RENEWAL.sub("", text[:MAX_TEXT_CHARS])) is not None


def withdraws_a_claim(remark: str) -> bool:
    """By a clause of its own: `Goodwill repair` does, and `Recall check done` does not."""
    return _WITHDRAWN.search(remark[:MAX_TEXT_CHARS]) is not None


@lru_cache(maxsize=4096)
def disowns_a_claim(finding: str) -> bool:
    return _OUT_OF_WARRANTY.search(finding[:MAX_TEXT_CHARS]) is not None


def heads_credits(text: str) -> bool:
    return _CREDITS.fullmatch(text) is not None


def heads_other_claims(text: str) -> bool:
    """A title such as `Rejected claims`, over rows that may not be recovered."""
    return _OTHER_CLAIMS.fullmatch(text) is not None
