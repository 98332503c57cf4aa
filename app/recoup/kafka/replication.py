"""How many copies of a record are enough, and the settings that make them count."""

from collections.abc import Iterator, Mapping

PRODUCTION_REPLICAS = 3
_MIN_IN_SYNC = "min.insync.replicas"
_UNCLEAN_ELECTION = "unclean.leader.election.enable"


def durable_settings(replicas: int) -> dict[str, str]:
    """Two copies before an acknowledgement, where one broker can still be away."""
    return {_MIN_IN_SYNC: "2" if replicas >= PRODUCTION_REPLICAS else "1", _UNCLEAN_ELECTION: "false"}


def durability_shortfall(replicas: int, actual: Mapping[str, str]) -> dict[str, str]:
    wanted = durable_settings(replicas)
    shortfall = {}
    if _MIN_IN_SYNC in actual and int(actual[_MIN_IN_SYNC]) < int(wanted[_MIN_IN_SYNC]):
        shortfall[_MIN_IN_SYNC] = wanted[_MIN_IN_SYNC]
    if actual.get(_UNCLEAN_ELECTION) == "true":
        shortfall[_UNCLEAN_ELECTION] = "false"
    return shortfall


def weaknesses(replicas: int, asked: int, actual: Mapping[str, str]) -> Iterator[str]:
    """What recoup does not put right by itself."""
    if replicas < asked:
        yield f"replication factor {replicas}, not {asked}; raise it with kafka-reassign-partitions"
    elif replicas < PRODUCTION_REPLICAS:
        yield (
            f"replication factor {replicas}, so losing one broker can lose acknowledged records; "
            f"production needs {PRODUCTION_REPLICAS}"
        )
    if (in_sync := int(actual.get(_MIN_IN_SYNC, 1))) >= max(replicas, 2):
        yield f"{_MIN_IN_SYNC}={in_sync} at replication factor {replicas}, so one broker away stops writes"
