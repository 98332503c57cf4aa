"""A request that cannot be met, as a page or the API reports it."""

from recoup.core.errors import Refusal

_STATUSES = {"superseded_review": 409, "invalid_json": 400, "not_text": 400, "too_large": 413}


class Problem(Exception):
    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason, self.message = status, reason, message


def refused(refusal: Refusal) -> Problem:
    return Problem(_STATUSES.get(refusal.reason, 422), refusal.reason, str(refusal))


def missing(what: str) -> Problem:
    return Problem(404, "not_found", f"there is no such {what}")
