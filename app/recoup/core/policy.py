"""A rulebook, loaded and checked."""

from typing import NamedTuple

from recoup.core.codes import Codebook
from recoup.core.station import Station


class Policy(NamedTuple):
    id: str
    sha256: str
    codebook: Codebook
    station: Station
    confidence_floor: float
    trust_model_exclusions: bool
