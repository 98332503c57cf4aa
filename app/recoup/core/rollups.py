"""Signs that an unmarked line stands for several claims.

A sign only asks a question, so a miss (a wrong debit) costs more than a false alarm (a hold). The
patterns look for things that one claim cannot have several of: claims, vehicles, repair orders.
Counts of bolts, pins or cycles belong to one unit, and are left alone.
"""

# ruff: noqa: E501
import re
from functools import cache
from typing import NamedTuple

_NUMBER_WORDS = (
    "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:-\\w+)?|dozens?|hundreds?"
)
# Two or more; not the tail of an id, a decimal or a date.
_DIGITS = r"(?<![\w.,#/-])(?:[2-9]|[1-9]\d{1,3}|\d{1,3},\d{3})(?!\d|[.,]\d)"
_COUNT = rf"(?:{_DIGITS}(?:\s?[x×+]|\s?off|-odd)?|\b(?:{_NUMBER_WORDS})\b)"
_MANY = rf"(?:{_COUNT}|\b(?:several|multiple|many|numerous|various|all|both|few|number of|misc|assorted)\b)"
# Words that may stand between a count and its noun. Anything else ("4 bolts on vehicles") breaks it.
_KIND = (
    r"(?:\s(?:of|the|these|those|separate|sep|different|diff|individual|further|more|other|similar|identical"
    r"|like|such|warranty|wty|dealer|dlr|customer|cust|field|fleet|failed|faulty|affected|returned|paid"
    r"|additional|related|sister|delivery|rental|police|replaced|defective|complete|open|small)\.?){0,4}"
)
_PAPERS = r"claims|clms|(?:repair|work|job|service)[ -](?:orders|cards|tickets|sheets)|r[./]?o\.?'?s|w/?o'?s"
_VEHICLES = r"vehicles|vehs?|vin'?s|cars|vans|trucks|lorries|buses|coaches|cabs|taxis|pickups|suvs|tractors"
_CASES = r"returns|repairs|jobs|invoices|dealers|dlrs|dealerships|customers|owners|cases|tickets|replacements"
_UNITS = r"units|assemblies|assys|take-offs"
_WHOLES = rf"(?:{_PAPERS}|{_VEHICLES}|{_CASES}|{_UNITS})\b"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_PERIOD = (
    rf"(?:{_MONTH}|q[1-4]|h[12]|fy\s?\d\d|[ymq]td|year[ -]to[ -]date|period|quarter(?:ly)?|qtr|month(?:ly)?"
    r"|week(?:ly)?|annual|year(?:ly)?)"
)
_MONEY = r"(?:costs?|charges?|amounts?|spend|value|figure|payments?|payouts?|billing|warranty|recovery)"
_BILLED = r"(?:claimed|billed|charged|invoiced|booked|paid|submitted|debited|entered|reported)"
_LINK = r"\s?(?:,|;|/|&|\+|~|-|\.{2,3}|and|to|thru|through|till|until)\s?(?:and\s)?"


class _Sign(NamedTuple):
    cues: str  # the pattern is tried only if a word of the finding starts with one of these
    pattern: str


_WHOLE_CUES = (
    "cla clm ord car tic she ro ros r wo wos w veh vin van tru lor bus coa cab tax pic suv tra ret rep job inv dea "
    "dlr cus own cas uni ass tak"
)
_SAME = r"(?:same|identical|alike|likewise|similar)"
_SIGNS = (
    # Counts of claims, units, vehicles and repair orders.
    _Sign(_WHOLE_CUES, rf"{_MANY}{_KIND}[ -]?{_WHOLES}(?! of (?:measure|torque|pressure|play))"),
    _Sign(_WHOLE_CUES, rf"{_COUNT}(?: (?!on|in|of|at|to|the|and|per)[a-z]+){{1,2}} (?:{_PAPERS}|returns)\b"),
    _Sign(_WHOLE_CUES, rf"\b{_WHOLES}(?: \w+)?\s?(?:[:=]|\(|[x×]|qty:?)\s?{_DIGITS}(?!\s?[a-z%]{{1,3}}\b)"),
    _Sign("cou qty qua", r"\b(?:claim|unit|vehicle|vin|ro|repair|return|job)s? (?:count|qty|quantity)\b\W*(?!1\b)\d+"),
    _Sign("qty qua", rf"\b(?:qty|quantity)\b(?: \w+)?\W{{0,3}}{_DIGITS}"),
    _Sign("ret cla exc", rf"{_COUNT} (?:returned|claimed|warranty) [a-z]+s\b"),
    _Sign("ret cla exc bac rec", rf"{_COUNT} (?:[a-z]+ )?[a-z]+s (?:were )?(?:returned|claimed|exchanged|sent back|received|came back)\b"),
    _Sign("pcs pie", rf"{_COUNT}\s?(?:pcs|pieces)\b,? (?:all|from|returned|failed|claimed|with|same|affected)\b"),
    _Sign("sam ide", rf"{_COUNT} (?:[a-z]+ )?[a-z]+s,? (?:all )?(?:failed|with|showing|show|had) (?:in )?(?:the )?(?:same|identical) (?:way|fault|failure|defect|mode|cause)"),
    _Sign("per eac", r"\b(?:one|1|each) (?:per|from each|for each) (?:customer|vehicle|car|dealer|vin|claim|truck|van)\b"),
    _Sign("eac eve", r"\b(?:each|every) (?:dealer|claim|repair|vehicle|vin|return|invoice)(?:'s)?\b(?! (?:start|stop|attempt|visit|speed))"),
    _Sign("fle", r"\b(?:(?:whole|entire|across(?: the| a)?|all of the) (?:\w+ )?fleet|fleet[ -]?wide|fleet of)\b"),
    # One claim has no use for the plural noun.
    _Sign("cla clm ord ro ros wo wos r car tic she", rf"\b(?:{_PAPERS})\b|\b(?:claim|ro|vin) (?:numbers|nos|ids|refs|list|range|schedule)\b"),
    _Sign("mul", r"\bmulti[ -]?(?:claim|vehicle|vin|unit|dealer)\b"),
    # Batches.
    _Sign("bat lot shi con pal bul sti cra box", rf"\b(?:batch|lot|shipment|consignment|pallet|stillage|crate|box)(?:load)? of (?:{_COUNT}|(?:\w+ )?(?:returns|returned|failed|failures|units|warranty))"),
    _Sign("bat lot shi con pal", r"\b(?:whole|entire|full|complete|rest of(?: the)?) (?:\w+ )?(?:batch|lot(?! of)|shipment|consignment|pallet)\b"),
    _Sign("bat bul blo bla gro", r"\b(?:batch(?:ed)?|bulk|blanket|block|group(?:ed)?) (?:\w+ )?(?:claim|returns?|entry|submission|recovery|debit|billing|charge|booking|invoice|line)\b|\b(?:returns?|claim|warranty) batch\b"),
    _Sign("bat bul lot tog gro one sin onc", rf"\b(?:{_BILLED}|judged|assessed|processed|handled) (?:together|at once|in bulk|(?:as|in|on) (?:a|one|a single) (?:lot|batch|group|block|line|row|entry|go))\b"),
    _Sign("all eve", rf"\b(?:all|every(?:thing)?)\b(?: \w+){{0,6}} {_BILLED}\b|\ball (?:\w+ ){{0,2}}(?:replacements|failures|returns)\b"),
    _Sign("one sin", r"\b(?:one|single) (?:line|row|entry) (?:for|covers|covering)\b|\b(?:row|line|entry) (?:covers|represents|stands for|combines)\b"),
    # A sample applied to the rest.
    _Sign("ext rep sta", r"\bextrapolat\w+|\brepresentative (?:of|sample|unit|part|teardown)|\bstands? (?:in )?for (?:all|the rest|the other)"),
    _Sign("res rem oth bal all pop", r"\b(?:appl(?:y|ied|ies)|carried|extended|read|projected|presumed|assumed|copied|scaled)(?: \w+){0,2} (?:to|for|across|over|on) (?:all|the (?:rest|remainder|others|balance|population|lot|batch)|(?:the )?(?:remaining|other \d+)|rest|remainder|others)\b"),
    _Sign("res rem oth bal", rf"\b(?:rest|remainder|remaining|others?|balance)\b(?: \w+){{0,4}} (?:assumed|presumed|deemed|taken as|treated as|inferred|coded|{_BILLED}|by (?:similarity|analogy)|not (?:opened|torn|stripped|inspected|examined|analy[sz]ed|returned))\b"),
    _Sign("sam ins tor ope ana str exa", rf"\b(?:sampled?|inspected|torn down|opened|analy[sz]ed|stripped|examined) (?:\w+ )?(?:out of|of|from) {_COUNT}\s?(?:$|[,;.)]|{_WHOLES}|returned)"),
    # Sums and period balances.
    _Sign("agg con cum lum poo sub acc sum ama", rf"\b(?:sub-?total|accrual|lump[ -]?sum|lumped|grand total|summary (?:line|row|entry))\b|\b(?:aggregated?|consolidated|cumulative|pooled|summed|accumulated|amalgamated)(?: \w+){{0,2}} (?:{_MONEY}|claim|line|entry|total|failures|{_WHOLES})\b"),
    _Sign("com tot sum add agg con mer poo", rf"\b(?:combined|total|sum|overall)(?: {_MONEY})? (?:of|for|across|over|from)(?: \w+){{0,3}} (?:{_WHOLES}|failures|{_PERIOD}\b)|\b(?:{_MONEY}|{_WHOLES})(?: \w+)? (?:summed|combined|aggregated|consolidated|pooled|merged|totall?ed|added (?:up|together))\b"),
    _Sign("bal for fwd", rf"\b(?:closing|opening|outstanding|unrecovered|account|ledger|warranty) balance\b|\bbalance (?:b/?f|c/?f|brought|carried|due|owed|outstanding|(?:for|of) (?:the )?(?:{_PERIOD}|{_WHOLES}))|\b(?:carried|brought) (?:forward|fwd)\b"),
    _Sign("bal tot sum war cos cha spe ret fai tru cat", rf"\b{_PERIOD}(?:[ -]end|'s| 20\d\d)? (?:balance|totals?(?! (?:loss|failure|seiz))|summary|warranty (?:account|costs?|spend)|costs|charges|spend|returns|failures|true-up|catch-up)\b"),
)  # fmt: skip

# What makes a match innocent when it comes just before: a benchmark, a denial, or "claims" the verb.
_EXCUSE = re.compile(
    r"(?:\b(?:compared?|comparison|against|vs\.?|versus|unlike|swapped|tried|no|not|without)(?: \w+){0,2}"
    r"|\b(?:into|in) (?=\d+ pi)"
    r") $"
)
_CLAIMANT = re.compile(
    r"\b(?:customer|cust|driver|owner|dealer|dlr|tech|technician|supplier|he|she|who)\.? $"
)
_ID_LIST = re.compile(
    rf"\b(?:(?:clm|claim|ro|wo|wc)[ #-]{{0,2}}[a-z]?-?\d[\d-]{{0,20}}?{_LINK}"
    r"(?:(?:clm|claim|ro|wo|wc)[ #-]{0,2}[a-z]?-?\d+|(?:(?<=to |ru |gh )|(?<=\.\.))[a-z]?-?\d+\b)"
    rf"|([a-z]{{1,4}}-(?=\d{{4}})|[a-z]{{1,4}}(?=\d{{5}}))\d{{4,12}}{_LINK}\1\d{{4,12}})"
)
_OTHER_IDS = re.compile(r"\b(?:parts?|p/n|pn|serials?|s/n|sn|lots?|batch|codes?|dtcs?|drawings?|dwg)\b")
_CELL = re.compile(
    r"\b(?:various|multiple|several|misc(?:ellaneous)?|sundry|assorted|batch|bulk|(?:sub)?total|summary"
    r"|combined|consolidated|aggregated?|claims|see (?:list|attached|schedule)|etc|et al)\b"
    r"|^(?:all|many|multi|mixed|var|mult)\.?$|\d\s?(?:,|;|&|\+|~|\.\.|…| - )\s?\w|\d (?:to|thru|through|and) \w"
    r"|^([a-z]{2,})\W?\d+\s?[/ -]\s?\1\W?\d|\s\(?[x×]\s?(?!1\b)\d"
)
_PLAIN_MARKS = str.maketrans({**dict.fromkeys("‐‑‒–—―−", "-"), "’": "'"})
_STEM = re.compile(r"(?<![a-z])[a-z]{1,3}")
_ONE_ID = re.compile(r"[A-Za-z]{0,3}-?\d+")
_TWO_NUMBERS = re.compile(r"\d\D{1,16}\d")
_CONTEXT_CHARS = 40


def roll_up_sign(claim: str, finding: str) -> str | None:
    """The words, in lower case, that suggest several claims; None if there are none."""
    if not _ONE_ID.fullmatch(claim) and _CELL.search(_plain(claim)):
        return claim
    text = _plain(finding)
    by_cue = _signs_by_cue()
    cued = {index for stem in _STEM.findall(text) for index in by_cue.get(stem, ())}
    for index in sorted(cued):
        for match in _compiled(index).finditer(text):
            if not _excused(match):
                return match[0].strip()
    return _listed_ids(text) if _TWO_NUMBERS.search(text) else None


def _plain(text: str) -> str:
    return " ".join((text if text.isascii() else text.translate(_PLAIN_MARKS)).lower().split())


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _CONTEXT_CHARS) : match.start()]


def _excused(match: re.Match[str]) -> bool:
    before = _before(match)
    return bool(_EXCUSE.search(before) or (match[0] == "claims" and _CLAIMANT.search(before)))


def _listed_ids(text: str) -> str | None:
    for match in _ID_LIST.finditer(text):
        if not (match[1] and _OTHER_IDS.search(_before(match))):
            return match[0]
    return None


@cache
def _signs_by_cue() -> dict[str, list[int]]:
    by_cue: dict[str, list[int]] = {}
    for index, sign in enumerate(_SIGNS):
        for cue in sign.cues.split():
            by_cue.setdefault(cue, []).append(index)
    return by_cue


@cache
def _compiled(index: int) -> re.Pattern[str]:
    """On first use: most runs of `recoup check` need few of them."""
    return re.compile(_SIGNS[index].pattern)
