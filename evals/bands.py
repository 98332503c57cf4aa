"""The range that each count must stay in when the committed runs are replayed."""

from collections.abc import Iterator

from recoup.evaluation.report import Report, Score
from recoup.evaluation.scoring import FIELDS

Bands = dict[str, dict[str, tuple[int, int]]]  # by "set arm", then by count: the least and the most

_SLACK_PCT = 2


def bands_around(report: Report) -> Bands:
    return {
        f"{name} {arm}": {count: _band(count, value, score) for count, value in _counts(score).items()}
        for name, arms in report.items()
        for arm, score in arms.items()
    }


def breaches(report: Report, bands: Bands) -> Iterator[str]:
    scores = {f"{name} {arm}": score for name, arms in report.items() for arm, score in arms.items()}
    yield from (f"{arm}: not scored" for arm in bands if arm not in scores)
    for arm, score in scores.items():
        if arm not in bands:
            yield f"{arm}: has no bands"
            continue
        for count, value in _counts(score).items():
            least, most = bands[arm][count]
            if not least <= value <= most:
                yield f"{arm}: {count} is {value}, outside {least} to {most}"


def _counts(score: Score) -> dict[str, int]:
    harms = {name: rate["count"] for name, rate in score["harms"].items()}
    return {"packets": score["packets"], **{field: score[field] for field in FIELDS}, **harms}


def _band(count: str, value: int, score: Score) -> tuple[int, int]:
    """Holding a little more is a fair price for a better detector. One more wrong DRAFT is not."""
    slack = score["packets"] * _SLACK_PCT // 100
    if count == "packets":
        return value, value
    if count in FIELDS:
        return max(0, value - slack), score["packets"]
    return 0, value + (slack if count == "needless_holds" else 0)
