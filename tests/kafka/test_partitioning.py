from recoup.kafka.partitioning import partition_for
from tests.support.clients import create_topic, producer, read


def test_spellings_of_one_supplier_share_a_partition():
    spellings = ["Müller Pumpen", "  MÜLLER   pumpen ", "Mu\u0308ller Pumpen"]
    assert len({partition_for(spelling, 4096) for spelling in spellings}) == 1


def test_another_clients_murmur2_picks_the_same_partition(broker, prefix):
    create_topic(broker.address, prefix, 7)
    client = producer(broker.address, partitioner="murmur2")
    for number in range(60):
        client.produce(prefix, b"", key=f"müller {number}{'x' * (number % 4)}")
    client.flush()
    for message in read(broker.address, prefix, 60):
        assert partition_for(message.key().decode().upper(), 7) == message.partition()
