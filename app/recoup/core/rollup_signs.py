"""The phrases that show several claims in one finding, by kind. phrases.py has the notation.

To extend it, add a word to a class in rollup_words.py or a phrase here, and a wording to the tests.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    signs: tuple[str, ...]
    unless: tuple[str, ...] = ()  # a sign that shares a word with one of these is innocent


# These excuse a sign of any kind: a benchmark, a denial, or a number that is not a count.
INNOCENT = (
    "COMPARED with|to|on? DETERMINER? MANY ... WHOLES|COMPONENTS",
    "new|good|reference|control|known|donor|slave|master UNITS|VEHICLES|COMPONENTS|ITEMS",
    "DENIAL a|an|any? BACKGROUND|further|MANY? field|warranty? FAILURES|BATCH|ADDED_UP|bulk|fleet",
    "DENIAL part|representative of DETERMINER? BATCH",
    "DENIAL APPLIED|extrapolated",
    "ANY_NUMBER MEASURE",
)

_COUNTS = Kind(
    "a count of claims, units, vehicles or repair orders",
    signs=(
        "MANY|all SORT* WHOLES",
        "MANY|all SORT* take out|outs|off|offs",
        "MANY|all SORT* repair|work|job|service|warranty|claim PAPERS",
        "MANY SORT* warranty|field|dealer|customer ITEMS|complaints|visits|events",
        "MANY SORT* repair|failure events|instances|reports",
        "COUNT x|off? separate|individual? clm|ro|r.o|r/o|wo|vin|claim",
        "multi WHOLE|unit",
        "more than one WHOLE|unit|repair",
        "different|separate|individual VEHICLES|PEOPLE|JOBS",
        "number|no|# .? of FAILURES",
        "WHOLES|ITEMS affected|involved|covered|included|BILLED|RETURNED? :|=|( COUNT STOP",
        "WHOLES COUNT STOP",
        "WHOLES x COUNT",
        "WHOLE|unit|repair|job QTY IS? COUNT",
        "1|one|each per|from|for each? WHOLE",
        "each|every WHOLE|dealer's|repair|job",
        "each from|on|off a different|separate WHOLE|unit",
        "plus|+|and|& COUNT more|others|other SAME|like|STOP",
        "COUNT more|others like|are|were|ASSUMED|BILLED|included|SAME|with",
        "ORDINAL|nd|rd WHOLE ... added|included|BILLED",
        "whole|entire|across DETERMINER? WORD? fleet",
        "fleet wide|of|campaign|total",
    ),
    unless=(
        "UNITS of measure|torque|pressure|play",
        "after|despite MANY SORT? repairs|replacements|returns",
        "each|every WHOLE|repair start|stop|step|attempt|visit|speed|restart|wake|wash",
        "COUNT STOP CLAIMANT claims",
        "CLAIM|cylinder|cyl|pin|bank|row|gear NO? COUNT WHOLE",
    ),
)

_LOOSE_COUNTS = Kind(
    "a count with other words before its noun",
    signs=("COUNT WORD WORD? CLAIMS|returns|VEHICLES|UNITS|IF_COUNTED",),
    unless=(
        "COUNT WORD? on|in|at|to|from|for|and|per|after|by|with|than|as|of|sub|internal WORD? WHOLES",
        "SMALL WORD WORD? IF_COUNTED",
        "CLAIMANT claims",
        "UNITS of",
    ),
)

_PLURALS = Kind(
    "claims, units or vehicles in the plural, with no count",
    signs=(
        "returns|rtns|replacements|repairs|jobs|exchanges|UNITS|VEHICLES|dealers|dlrs|dealerships",
        "field|warranty|service failures|fails|cases|data|incidents",
        "RETURNED|BILLED|REPLACED|failed|these ONE_A_VEHICLE",
        "RETURNED|BILLED FEW_A_VEHICLE|stock|population|quantity",
        "each|every RETURNED|BILLED",
    ),
    unless=(
        "BACKGROUND|COMPARED|like|than|after|despite|common WORD? WORD? WHOLES|failures|fails|ONE_A_VEHICLE",
        "no|not|never|without ... WHOLES|failures|fails",
        "on|for ID|YEAR|WORD WORD? VEHICLES",
        "returns|exchanges to|into|through|when|at|after|on|with|by",
        "returns|exchanges a|an|the|no|it|slowly|late|only|once|again",
        "returns ANY_NUMBER|error|code|zero|fault|invalid|wrong|incorrect|within|if|as|under|intermittently",
        "CLAIMANT|WHOLE|fault|noise|leak|symptom|lamp|light|pedal|lever|valve|then|never|it|and returns",
        "repairs carried|completed|made|done|performed|authorised|authorized",
        "UNITS of",
        "dealers|dlrs|vehicles|units WORD? report|diagnosis|own|history|battery|harness|wiring|housing",
    ),
)

_SHORTHAND = Kind(
    "a bare count: x12, 12 off, qty 12",
    signs=(
        "x COUNT",
        "COUNT x|off|ea|pcs|nos",
        "QTY BILLED|RETURNED|affected|failed? .? IS? COUNT",
        "n = BIG",
        "COUNT @",
        "multiplied by COUNT",
        "MONEY IS? COUNT x",
        "volume IS? BIG STOP",
    ),
    unless=(
        "PLURAL|teeth WORD? WORD? ,|(? x|qty :? SMALL",
        "PLURAL|teeth WORD? WORD? ,|(? SMALL x|off|ea|pcs",
        "PLURAL|teeth (? x|qty :? COUNT",
        "SMALL x|off WORD? WORD? PLURAL|FEW_A_VEHICLE|teeth",
        "COUNT x|off WORD? PLURAL|teeth",
        "qty :? SMALL WORD? PLURAL",
        "EVENT x COUNT",
        "EVENT COUNT x",
        "COUNT|m5|m6|m8|m10|m12 MEASURE? x COUNT|ID|one|1",
        "COUNT x NUMBER MEASURE",
        "NUMBER x NUMBER|SMALL",
        "COUNT @ ANY_NUMBER MEASURE",
        "EVENT|OTHER_REF|MEASURE COUNT @",
        "x COUNT magnification|mag|zoom|microscope",
        "COUNT x magnification|mag|zoom|microscope|spec|limit|the|over|normal|nominal|higher|per|a|daily",
        "COUNT off centre|center|spec|nominal|target|position|drawing",
        "into|in COUNT pcs",
        "cycle|error|fault|misfire|event|tooth|particle|reset|dtc|pin|start count",
    ),
)

_PARTS = Kind(
    "a count of the failed part, from several repairs",
    signs=(
        "MANY SORT* WORD? ONE_A_VEHICLE",
        "BIG SORT* WORD? FEW_A_VEHICLE",
        "BIG SORT* failures|fails|parts|items|cores|records|pieces",
        "MANY SORT* RETURNED|BILLED|warranty WORD? THINGS",
        "COUNT SORT? WORD? THINGS were|all|was? RETURNED|BILLED",
        "COUNT SORT? WORD? THINGS came|sent back",
        "COUNT ... THINGS REPLACED|failed ... PERIOD|warranty|field",
        "COUNT ... THINGS|REPLACED from|across|at ... PEOPLE|field|VEHICLES|network",
        "BIG WORD? THINGS ,? all? failed|with|showing|show|had in? the? SAME way|fault|failure|defect|mode",
        "BIG RETURNED|BILLED|REPLACED",
        "BIG of these|them|those",
        ",|( COUNT of ,|)|END",
        "COUNT further|more|other|similar|identical ITEMS",
        "BIG WORD? WORD? failures|pcs|pieces affected|BILLED",
        "BIG ... failures",
        "BIG ... THINGS REPLACED",
        "COUNT this|last PERIOD",
        "COUNT ... in|across the? network|field|region|market|territory",
        "RETURNED|BILLED :? BIG STOP|COMPONENTS|ITEMS",
    ),
    unless=(
        "COUNT WORD? on|in|at|to|from|for|and|per|after|by|with|of|inside DETERMINER? ONE_A_VEHICLE",
        "BIG WORD? on|in|at|to|of|and|with|by ... failures|THINGS",
        "both|two|2 WORD? tanks|housings|manifolds|turbos|batteries|columns|heaters",
        "into|in COUNT parts|pieces|pcs",
        "COUNT pieces|parts of",
        "CLAIM|OTHER_REF|CLAIMANT|MONTH|pin|cylinder|cyl NO? COUNT",
    ),
)

_LISTS = Kind(
    "a list or range of claims",
    signs=(
        "CLAIMS",  # one claim has no use for the plural
        "repair|work|job|service orders|cards",
        "CLAIM numbers|nos|ids|refs|references|list|listing|range|schedule",
        "CLAIM NO* REF AND|TO and? CLAIM NO* REF",
        "CLAIM NO* ID|LOTS|YEAR AND|TO and? ID",
        "CLAIM NO* REF to|thru|through|..|...|~|&|and|+ REF STOP|incl|inclusive",
        "CLAIM NO* LOTS ,|/ LOTS AND REF",
        "CLAIM NO* ID as well as ID",
        "ID AND|TO and? ID",
        "also|plus|COVERS for|on? CLAIM NO* ID|LOTS",
        "see|per|on|in the? attached list|schedule|spreadsheet|listing",
    ),
    unless=(
        "CLAIMANT .? also? claims",
        "claims that|it|the|a|no|noise|to",
        "OTHER_REF NO* ID AND|TO and? ID AND|TO? ID? AND|TO? ID? STOP|WORD",
        "ID|LOTS MEASURE",
    ),
)

_BATCHES = Kind(
    "a batch",
    signs=(
        "BATCH|box|group|set of SORT* FAILURES|returned|ONE_A_VEHICLE",
        "BATCH of COUNT",
        "whole|entire|full|complete WORD? BATCH|quantity|SCHEME",
        "whole|all of DETERMINER? WORD? production|build run",
        "rest|remainder|balance|all|whole of DETERMINER? BATCH|SCHEME",
        "across DETERMINER? BATCH|SCHEME",
        "catch all",
        "BATCH wide|level",
        "batch|bulk|blanket|group finding|analysis|verdict|disposition|teardown|assessment|report",
        "batch|bulk|blanket|group|mass|campaign|omnibus claim|return|returns|submission|recovery|debit|entry",
        "batch|bulk|blanket billing|charge|booking|invoice|replacement|BILLED|RETURNED",
        "returns|claim|warranty batch",
        "BILLED|judged|assessed|processed|handled|entered|reported together|collectively|jointly",
        "BILLED|judged|assessed|processed|handled|entered as|in|on|under a|one a? single? BATCH|ROW|group|go",
        "BILLED|processed|handled in|en|at bulk|bloc|masse|once|aggregate",
        "everything ... BILLED",
        "all COUNT? are|were|being? BILLED",
        "BILLED for|on? all COUNT|STOP",
        "all WORD? WORD? FAILURES",
        "all SORT* THINGS from|in|of BATCH",
        "one|single ROW for|COVERS",
        "all|MANY ... on|in|under this|one row|entry|line|claim",
        "ADDED_UP|BILLED under|as|into one",
        "ROW|claim|MONEY COVERS|stands|for for? DETERMINER? MANY|all",
        "ROW|MONEY|COVERS ... JOBS|VEHICLES|PEOPLE|failures",
    ),
    unless=(
        "whole lot of",
        "delivery pipe|valve|hose|line|port|pressure|rate|of STOP|WORD",
        "BILLED together with",
        "all WORD? WORD? on|in|at|to|and|by|with|as WORD? FAILURES|BILLED",
        "line|row|item for COUNT",
        "line|row|charge|value|entry ... returns|cases|failures to|when|at|after",
    ),
)

_SAMPLES = Kind(
    "a sample applied to the rest",
    signs=(
        "extrapolated|extrapolation|extrapolating|extrapolate",
        "representative sample|unit|part|teardown",
        "representative|typical of DETERMINER? COUNT|REST|BATCH|all|group",
        "stands|stand in? for DETERMINER? REST|COUNT|all|BATCH",
        "APPLIED WORD? WORD? to|for|across|over|onto DETERMINER? REST|BATCH",
        "APPLIED WORD? to|for|across all|other STOP|BIG",
        "REST ... ASSUMED|BILLED|included",
        "REST WORD? WORD? not EXAMINED|RETURNED",
        "REST by similarity|analogy|inference|association",
        "remaining|other BIG STOP|SAME|ASSUMED|not|are|were|on|in|match",
        "EXAMINED down? ANY_NUMBER out? of|from|/ BIG STOP",
        "ANY_NUMBER out? of|/ BIG EXAMINED",
        "ANY_NUMBER EXAMINED down? out? of|from BIG",
        "sample of|size IS? COUNT",
        "read across",
        "BIG ASSUMED on|as|the|SAME",
        "the REST ... SAME|follow|likewise",
        "whole|all BIG STOP",
        "teardown|finding|verdict|result for the BATCH|group|REST",
        "ASSUMED the? other|remaining|REST",
        "1|one of BIG STOP",
        "UNSEEN ITEMS|UNITS|COMPONENTS|REST",
        "not individually|separately EXAMINED|listed|itemised|itemized",
        "statistical|random|audit sample|sampling",
        "sampling|sampled basis|plan|per",
        "all ASSUMED",
        "by similarity|analogy",
        "on the? same|that|this|sample basis",
        "rest|remainder|others are|were|all? the? SAME",
        "pro rata|rated",
    ),
    unless=(
        "REST of DETERMINER? unit|part|assembly|pump|housing|pack|shaft|board",
        "COUNT PLURAL|teeth",
    ),
)

_SUMS = Kind(
    "a sum or a period's balance",
    signs=(
        "LEDGER",
        "sub|grand|running total",
        "lump sum",
        "summary ROW|claim|sheet|MONEY",
        "MONEY|ROW is a summary|total|sum|balance",
        "average WORD? MONEY",
        "failure|return|claim rate",
        "net|sum|collective position",
        "PERIOD to date",
        "outstanding|residual|unpaid MONEY",
        "previous|prior|earlier periods|quarters",
        "summary of ... ITEMS|FAILURES|MONEY",
        "TOTAL warranty|field|dealer MONEY",
        "TOTAL of lines|rows|items|entries",
        "MONEY|TOTAL of|for DETERMINER? WORD? SCHEME",
        "cumulative|TOTAL to the? end? of? MONTH",
        "ADDED_UP WORD? WORD? MONEY|FAILURES|claim|entry|total|balance",
        "ADDED_UP ROW|warranty|report|field",
        "MONEY|FAILURES ... ADDED_UP",
        "MONEY|FAILURES ... added|adds up|together",
        "ADDED_UP|rolled|added WORD? into|onto|as|on one|a|this single? ROW|claim|MONEY",
        "TOTAL|overall|net|ADDED_UP|MONEY of|for|across|over|from ... FAILURES",
        "TOTAL|overall|net|ADDED_UP|MONEY of|for|across|over|from DETERMINER? WORD? PERIOD",
        "total|sum|MONEY|FAILURES|warranty to date",
        "closing|opening|outstanding|unrecovered|account|ledger|warranty|net|residual BALANCE",
        "BALANCE brought|carried|due|owed|owing|outstanding",
        "BALANCE for|of|from|at|as at|of? the? FAILURES|PERIOD",
        "carried|brought forward|fwd",
        "b/f|c/f from|PERIOD|MONEY",
        "PERIOD to? date|end? REF? warranty? BALANCE|TOTAL|summary|account|statement|costs|charges",
        "PERIOD to? date|end? REF? warranty? spend|returns|failures|repairs|replacements|sweep",
        "PERIOD WORD WORD? returns|failures|repairs|replacements",
        "true|catch up",
    ),
    unless=(
        "total loss|failure|seizure|blockage|runout|wear",
        "combined with",
        "consolidated powder|material|debris",
        "accrued ANY_NUMBER|mileage|wear|damage",
        "oil|fluid|water|coolant|fuel|resin|solder WORD? pooled",
        "pooled in|at|inside|under|on|oil|fluid|water|coolant|fuel",
        "quarter glass|panel|light|turn",
        "may ... returns|failures|repairs",
        "residual balance STOP",
        "total|sum|overall of|for|over ANY_NUMBER|a|one WORD? PERIOD",
        "parts and|& labour|labor ... ADDED_UP",
    ),
)

KINDS = (_COUNTS, _LOOSE_COUNTS, _PLURALS, _SHORTHAND, _PARTS, _LISTS, _BATCHES, _SAMPLES, _SUMS)

# A claim cell is an id, so far less is needed to doubt it.
CELL_SIGNS = (
    "various|multiple|multi|several|many|misc|miscellaneous|sundry|assorted|mixed|etc|claims|clms",
    "batch|bulk|total|subtotal|summary|balance|accrual|combined|consolidated|aggregate|aggregated|grouped",
    "all|var|mult|fleet .? END",
    "see|per|as list|attached|schedule|appendix|annex",
    "et al",
    "COUNT off|WHOLES|more|others",
    "REF ,|;|&|+|~|..|...|to|thru|through|and WORD? REF",
)
