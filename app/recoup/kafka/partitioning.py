"""Which partition holds a supplier."""

from functools import lru_cache

from aiokafka.partitioner import murmur2

from recoup.core.domain.names import fold


@lru_cache(maxsize=16_384)
def partition_for(supplier: str, count: int) -> int:
    """What Kafka's Java producer picks for a record whose key is the folded name."""
    return int(murmur2(fold(supplier).encode()) & 0x7FFFFFFF) % count
