"""The Faust app.

packets  -> read agent (parse, model call) -> cases -> decide agent (table) -> decisions, alerts
            (in memory, if the partition is on this worker: see inbox.py)
reviews, verdicts -> relay agents -> cases
register -> vet agent (rejects bad rows); the decide agent follows the topic itself
"""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from faust.types import StreamT, TopicT

from recoup.kafka.clients import connection_options, group_options
from recoup.settings import Settings
from recoup.worker.assignment import Assignments
from recoup.worker.faust_internals import StateTable, StreamApp, fetch_of
from recoup.worker.fetchers import FETCH_OPTIONS
from recoup.worker.offset_tracker import Fetch
from recoup.worker.output_records import OutputRecords
from recoup.worker.read_stage import review_event, verdict_event, vet_register_row

_MIB = 1024 * 1024
_ROCKSDB_BYTES = 96 * _MIB  # write buffers and cache, over all partitions


def build_app(
    settings: Settings, records: OutputRecords, assignments: Assignments, folder: Path
) -> StreamApp:
    app = StreamApp(
        f"{settings.topic_prefix}.worker",
        broker=[f"kafka://{server}" for server in settings.broker.split(",")],
        store="rocksdb://",
        datadir=folder,
        Table=StateTable,
        key_serializer="raw",
        value_serializer="raw",
        topic_allow_declare=False,
        topic_disable_leader=True,
        table_standby_replicas=0,
        stream_wait_empty=False,  # or a rebalance waits for the slowest model call
        stream_recovery_delay=0,
        broker_commit_interval=0.5,
        web_enabled=False,
    )
    app.tenant, app.consumer_options = assignments, _consumer_options(settings)

    def topic(name: str) -> TopicT:
        # Faust's acks are off: the tracker decides what is committed.
        return app.topic(records.names[name], partitions=records.counts[name], acks=False, allow_empty=True)

    def agent(name: str, source: str, handle: Callable[[Fetch], Awaitable[None]]) -> None:
        async def run(stream: StreamT[Any]) -> None:
            try:
                async for event in stream.events():
                    if fetch := fetch_of(event, assignments.tracker):
                        await handle(fetch)
            except Exception as error:
                assignments.fail(error)  # Faust would restart the agent and go on without the records

        app.agent(topic(source), name=name)(run)

    agent("read", "packets", assignments.read)
    agent("vet", "register", partial(assignments.relay, vet_register_row))
    agent("review", "reviews", partial(assignments.relay, review_event))
    agent("verdict", "verdicts", partial(assignments.relay, verdict_event))
    agent("decide", "cases", assignments.decide)

    share = max(_ROCKSDB_BYTES // (3 * records.counts["state"]), _MIB)
    table = app.Table(
        "state",
        key_type=bytes,
        value_type=bytes,
        partitions=records.counts["state"],
        changelog_topic=topic("state"),
        options={
            "write_buffer_size": share,
            "max_write_buffer_number": 2,
            "block_cache_size": share,
            "bloom_filter_size": 10,
            "max_open_files": 256,
        },
    )
    assert isinstance(table, StateTable)
    app.table = table
    return app


def _consumer_options(settings: Settings) -> dict[str, Any]:
    return {
        **connection_options(settings),
        **group_options(settings, "worker"),
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "rebalance_timeout_ms": 30_000,
        "request_timeout_ms": max(40_000, int(settings.session_timeout_s * 1000) + 5000),
        # It is polled only to recover the table. The health check says when a worker is stuck.
        "max_poll_interval_ms": 2**31 - 1,
        **FETCH_OPTIONS,
    }
