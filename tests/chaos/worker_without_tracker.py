"""A worker that commits past unfinished records, to show that the chaos test can fail."""

from recoup.cli.main import main
from recoup.worker.offset_tracker import OffsetTracker


def past_everything_fetched(tracker):
    return {partition: fetches[-1].next_offset for partition, fetches in tracker._fetches.items() if fetches}


if __name__ == "__main__":
    OffsetTracker.committable = past_everything_fetched
    main()
