"""A worker that commits past unfinished records, to show that the chaos test can fail."""

from recoup.cli.main import main
from recoup.stream.ledger import Ledger


def past_everything_fetched(ledger):
    return {partition: fetches[-1].next_offset for partition, fetches in ledger._fetches.items() if fetches}


if __name__ == "__main__":
    Ledger.committable = past_everything_fetched
    main()
