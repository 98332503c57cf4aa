from concurrent.futures import ThreadPoolExecutor

import pytest

from recoup.demo.broker.broker import LocalBroker
from recoup.demo.broker.ports import free_port
from tests.support.clients import partition_counts, produce


@pytest.mark.kafka
def test_the_loser_of_a_race_for_a_port_moves_to_another(tmp_path):
    port = free_port()
    first, second = brokers = [LocalBroker(tmp_path / name, port, any_port=True) for name in "ab"]
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(LocalBroker.start, brokers))
        assert [first.port, second.port].count(port) == 1
        produce(first.address, "only-here", [b"x"])
        assert "only-here" not in partition_counts(second.address)
    finally:
        for broker in brokers:
            broker.kill()
