import pytest

from recoup.kafka.replication import durability_shortfall, durable_settings, weaknesses


@pytest.mark.parametrize(("replicas", "in_sync"), [(1, "1"), (2, "1"), (3, "2"), (5, "2")])
def test_two_copies_are_required_wherever_a_broker_can_still_be_away(replicas, in_sync):
    settings = durable_settings(replicas)
    assert settings == {"min.insync.replicas": in_sync, "unclean.leader.election.enable": "false"}
    assert len(list(weaknesses(replicas, replicas, settings))) == (replicas < 3)


def test_a_weaker_setting_is_raised_and_a_stricter_one_is_kept_with_a_warning():
    assert durability_shortfall(3, {"min.insync.replicas": "1"}) == {"min.insync.replicas": "2"}
    assert durability_shortfall(3, {"min.insync.replicas": "3"}) == {}
    assert "stops writes" in next(weaknesses(3, 3, {"min.insync.replicas": "3"}))


def test_a_topic_with_too_few_replicas_is_reported_and_stays_writable():
    assert durability_shortfall(1, {"min.insync.replicas": "1"}) == {}
    assert "kafka-reassign-partitions" in next(weaknesses(1, 3, {}))
