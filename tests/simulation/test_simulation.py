"""Seeded interleavings, crashes and replays of the decide step.

SEED=n replays one run. RUNS=n changes how many there are.
"""

import os
from collections import Counter

from tests.simulation.world import run

RUNS = int(os.environ.get("RUNS", "1000"))
SITUATIONS = [
    *["crash before a commit", "crash after a commit", "crash in a sweep", "duplicate output"],
    *["claim handed over", "revived", "WITHDRAWN", "EV-1", "SR-14"],
    *[f"SR-{number}" for number in range(1, 10)],
    *["register_missing", "duplicate_claim", "claims_dropped", "uncoded_finding", "model_conflict"],
    *[
        "held",
        "released",
        "draft_withdrawn",
        "stranded",
        "over_recovered",
        "input_ignored",
        "credits_dropped",
    ],
]


def test_nothing_is_lost_drafted_twice_or_left_stale():
    seeds = [int(os.environ["SEED"])] if os.environ.get("SEED") else range(RUNS)
    reached = Counter()
    for seed in seeds:
        try:
            run(seed, reached)
        except Exception as error:
            raise AssertionError(f"SEED={seed} replays this: {error!r}") from error
    if len(seeds) >= 1000:
        assert [situation for situation in SITUATIONS if reached[situation] < 20] == []
