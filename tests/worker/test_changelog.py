import asyncio
from itertools import count
from types import SimpleNamespace

import pytest
from rocksdict import Options, Rdict

from recoup.worker.changelog import Superseded, TablePartition


class Log:
    """One changelog partition."""

    def __init__(self):
        self.records = []

    async def append_whole(self, records):
        first = len(self.records)
        self.records += [
            SimpleNamespace(offset=offset, key=each.key, value=each.value, headers=tuple(each.headers))
            for offset, each in enumerate(records, first)
        ]
        return first

    def compacted(self):
        newest = {record.key: record.offset for record in self.records}
        return [record for record in self.records if newest[record.key] == record.offset]


@pytest.fixture
def log():
    return Log()


@pytest.fixture
def open_table(tmp_path):
    """A new folder, unless one is named. Naming an open one restarts it."""
    stores, numbers = {}, count()

    def opened(records=(), folder=None):
        folder = folder or str(next(numbers))
        if folder in stores:
            stores[folder].close()
        stores[folder] = Rdict(str(tmp_path / folder), Options(raw_mode=True))
        table = TablePartition(stores[folder], "state", 0)
        table.restore(records)
        return table

    yield opened
    for store in stores.values():
        store.close()


def commit(table, log, writes):
    asyncio.run(table.commit(writes, log))


def values(table):
    return [table.lookup(key) for key in (b"a", b"b", b"c")]


@pytest.fixture
def contested(open_table, log):
    """A log that ends with a superseded writer's change, deletion and addition."""
    old_owner = open_table()
    commit(old_owner, log, {b"a": b"1", b"b": b"1"})
    commit(open_table(log.records), log, {b"a": b"2"})
    with pytest.raises(Superseded):
        commit(old_owner, log, {b"a": b"stale", b"b": None, b"c": b"stale"})
    assert values(old_owner) == [b"1", b"1", None]
    return log


def test_a_lost_disk_is_rebuilt_from_the_changelog(open_table, log):
    table = open_table()
    commit(table, log, {b"a": b"1", b"b": b"1"})
    commit(table, log, {b"a": b"2", b"b": None, b"c": b"3"})
    for copy in (table, open_table(log.records), open_table(log.compacted())):
        assert (values(copy), copy.next_offset) == ([b"2", None, b"3"], 5)


def test_an_empty_commit_writes_nothing(open_table, log):
    commit(open_table(), log, {})
    assert log.records == []


def test_replayed_records_do_not_take_the_table_backwards(open_table, log):
    table = open_table()
    commit(table, log, {b"a": b"1"})
    commit(table, log, {b"a": b"2"})
    table.restore(log.records[:1])
    assert (table.lookup(b"a"), table.next_offset) == (b"2", 2)


def test_a_commit_whose_ack_was_lost_counts_only_once_it_is_read_back(open_table, log):
    async def append_unacknowledged(records):
        await log.append_whole(records)
        raise ConnectionError

    table = open_table()
    with pytest.raises(ConnectionError):
        commit(table, SimpleNamespace(append_whole=append_unacknowledged), {b"a": b"1"})
    assert (table.lookup(b"a"), table.next_offset) == (None, 0)
    table.restore(log.records)
    assert (table.lookup(b"a"), table.next_offset) == (b"1", 1)


def test_a_superseded_writers_records_are_void_however_they_are_fetched(open_table, contested):
    one_by_one = open_table()
    for record in contested.records:
        one_by_one.restore([record])
    for table in (one_by_one, open_table(contested.records)):
        assert (values(table), table.void_keys) == ([b"2", b"1", None], {b"a", b"b", b"c"})


def test_void_records_are_written_over_so_that_compaction_cannot_keep_them(open_table, contested):
    open_table(contested.records, folder="owner")
    restarted = open_table(folder="owner")
    commit(restarted, contested, {})
    for table in (restarted, open_table(contested.records), open_table(contested.compacted())):
        assert (values(table), table.void_keys) == ([b"2", b"1", None], set())


def test_a_new_value_wins_over_the_rewrite_of_its_void_key(open_table, contested):
    commit(open_table(contested.records), contested, {b"a": b"3"})
    assert values(open_table(contested.compacted())) == [b"3", b"1", None]


def test_an_owner_that_missed_void_records_must_read_them_before_it_writes(open_table, contested):
    owner = open_table(contested.records[:3])
    with pytest.raises(Superseded):
        commit(owner, contested, {b"a": b"3"})
    owner.restore(contested.records)
    assert values(owner) == [b"2", b"1", None]
    commit(owner, contested, {b"a": b"3"})
    assert values(open_table(contested.compacted())) == [b"3", b"1", None]
