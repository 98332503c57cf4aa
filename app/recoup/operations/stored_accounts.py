"""The workers' accounts, from the changelog of their table. The facts themselves are not read again."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from recoup.core.accounts.statement import NAME_KEYS, keys_read_for, names_in
from recoup.core.errors import SetupError
from recoup.core.step.transaction import PROGRESS, load_progress
from recoup.core.store.state import State
from recoup.kafka.clients import open_admin
from recoup.kafka.partitioning import partition_for
from recoup.kafka.topics import existing_topics, require_visible, topic_name
from recoup.operations.catching_up import Behind, backlog
from recoup.operations.snapshot import restored
from recoup.runtime.settings import Settings

T = TypeVar("T")

_RETRY_S = 0.5


async def read_accounts(
    settings: Settings,
    supplier: str | None,
    read: Callable[[State], T],
    note: Callable[[str], None],
    *,
    wait: bool,
) -> list[T]:
    """What `read` makes of each partition, or of the folded supplier's. Raises `Behind`."""
    count, register_end = await _partitions(settings), 0
    if wait:
        async with backlog(settings, note) as waiting:
            register_end = await waiting.wait()

    async def read_one(partition: int) -> T:
        deadline = time.monotonic() + settings.stall_timeout_s
        while time.monotonic() < deadline:
            async with restored(settings, partition, [PROGRESS, *keys_read_for(supplier)]) as snapshot:
                state = State(snapshot.lookup)
                if load_progress(state)["next_register_offset"] >= register_end:
                    return read(state)
            await asyncio.sleep(_RETRY_S)
        raise Behind("the workers have not filed the register's latest rows. Check their /readyz")

    return [await read_one(each) for each in ([partition_for(supplier, count)] if supplier else range(count))]


async def supplier_names(settings: Settings) -> list[str]:
    names = []
    for partition in range(await _partitions(settings)):
        async with restored(settings, partition, NAME_KEYS) as snapshot:
            names += names_in(State(snapshot.lookup))
    return names


async def _partitions(settings: Settings) -> int:
    async with open_admin(settings) as admin:
        await require_visible(admin, settings, ["state"])
        if count := len((await existing_topics(admin, settings)).get("state", ())):
            return count
    raise SetupError(
        f"{topic_name(settings, 'state')} does not exist, so no account is stored. Start `recoup worker`, "
        "check RECOUP_BROKER and RECOUP_TOPIC_PREFIX, or name the files of facts"
    )
