"""Runs recoup with one fault in a group member's first moments, too brief to hit by killing a broker."""

import logging
import sys

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaConnectionError

from recoup.cli.main import main


def with_fault(name):
    """Stands for `recoup` in a command."""
    return sys.executable, "-P", __file__, name


def first_refresh(client):
    """The request for the subscribed topics' partitions gets no answer."""
    refresh = client._metadata_update

    async def fail_once(cluster, topics):
        if not topics:
            return await refresh(cluster, topics)
        logging.warning("fault injected")
        client._metadata_update = refresh
        cluster.failed_update(None)
        return False

    client._metadata_update = fail_once


def bootstrap(client):
    async def fail():
        raise KafkaConnectionError("Unable to bootstrap")

    client.bootstrap = fail


if __name__ == "__main__":
    fault, create = globals()[sys.argv.pop(1)], AIOKafkaConsumer.__init__

    def create_with_fault(consumer, *topics, **options):
        create(consumer, *topics, **options)
        if options.get("group_id"):
            fault(consumer._client)

    AIOKafkaConsumer.__init__ = create_with_fault
    main()
