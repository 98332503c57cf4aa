"""Makes the cluster's topics meet their declarations."""

import asyncio
import logging
from collections.abc import Iterable, Mapping

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, UnknownTopicOrPartitionError, for_code

from recoup.core.errors import SetupError
from recoup.kafka.catalogue import declared_topics
from recoup.kafka.clients import open_admin
from recoup.settings import Settings

log = logging.getLogger(__name__)

_READY_TIMEOUT_S = 60
_POLL_S = 0.05
_BROKER_DEFAULT = -1
_SET_ON_TOPIC = 1  # DescribeConfigs' source for a topic's own override

Leaders = Mapping[str, list[int]]  # short name -> each partition's leader, negative where it has none


def topic_name(settings: Settings, name: str) -> str:
    return f"{settings.topic_prefix}.{name}"


async def ensure_topics(settings: Settings, names: Iterable[str] | None = None) -> dict[str, int]:
    """Creates or amends the topics (all, by default) and returns their partition counts once they serve."""
    wanted = list(dict.fromkeys(declared_topics() if names is None else names))
    try:
        async with open_admin(settings) as admin, asyncio.timeout(_READY_TIMEOUT_S):
            created = await _create_missing(admin, settings, wanted)
            leaders = await _await_leaders(admin, settings, wanted)
            _check_partitions(settings, wanted, leaders)
            for name in wanted:
                if name not in created:
                    await _amend(admin, settings, name)
    except TimeoutError:
        topics = ", ".join(topic_name(settings, name) for name in wanted)
        raise SetupError(f"Kafka at {settings.broker} did not get these topics ready: {topics}") from None
    return {name: len(leaders[name]) for name in wanted}


async def existing_topics(admin: AIOKafkaAdminClient, settings: Settings) -> Leaders:
    prefix = topic_name(settings, "")
    return {
        topic["topic"].removeprefix(prefix): [partition["leader"] for partition in topic["partitions"]]
        # Asking for a topic by name would make the broker create it, with the wrong settings.
        for topic in await admin.describe_topics()
        if topic["topic"].startswith(prefix) and topic["partitions"]
    }


async def _create_missing(admin: AIOKafkaAdminClient, settings: Settings, wanted: list[str]) -> set[str]:
    existing = await existing_topics(admin, settings)
    missing = {topic_name(settings, name): name for name in wanted if name not in existing}
    if not missing:
        return set()
    response = await admin.create_topics([_new_topic(settings, name, existing) for name in missing.values()])
    for topic, code, message in response.topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise SetupError(f"cannot create topic {topic}: {message or for_code(code).message}")
    return {missing[topic] for topic, code, _ in response.topic_errors if code == 0}


def _new_topic(settings: Settings, name: str, existing: Leaders) -> NewTopic:
    topic = declared_topics()[name]
    count = len(existing.get(topic.partitioned_like or "", ())) or topic.partitions or settings.partitions
    # aiokafka accepts the default replication only beside an assignment, which may be empty.
    return NewTopic(topic_name(settings, name), count, _BROKER_DEFAULT, {}, topic.configuration)


async def _await_leaders(admin: AIOKafkaAdminClient, settings: Settings, wanted: list[str]) -> Leaders:
    while True:
        leaders = await existing_topics(admin, settings)
        if all(name in leaders and min(leaders[name]) >= 0 for name in wanted):
            return leaders
        await asyncio.sleep(_POLL_S)


def _check_partitions(settings: Settings, wanted: list[str], leaders: Leaders) -> None:
    for name in wanted:
        topic, count = declared_topics()[name], len(leaders[name])
        if topic.ordered and count > 1:
            raise SetupError(
                f"topic {topic_name(settings, name)} has {count} partitions, "
                "but must have exactly 1 so that its records have one order"
            )
        twin = topic.partitioned_like
        if twin and twin in leaders and len(leaders[twin]) != count:
            raise SetupError(
                f"topic {topic_name(settings, name)} has {count} partitions and "
                f"{topic_name(settings, twin)} has {len(leaders[twin])}, but they must have the same number"
            )


async def _amend(admin: AIOKafkaAdminClient, settings: Settings, name: str) -> None:
    topic = topic_name(settings, name)
    actual, overrides = await _configuration(admin, topic)
    shortfall = declared_topics()[name].shortfall(actual)
    if not shortfall:
        return
    needed = ", ".join(f"{setting}={value}" for setting, value in shortfall.items())
    # AlterConfigs replaces all of a topic's overrides, so the others are sent back with ours.
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, overrides | shortfall)
    (response,) = await admin.alter_configs([resource])
    code, message, *_ = response.resources[0]
    if code:
        cause = message or for_code(code).message
        raise SetupError(f"topic {topic} needs {needed}, and the broker refused the change: {cause}")
    log.info("set %s on topic %s", needed, topic)
    # The controller accepts a change a moment before the broker applies it.
    while declared_topics()[name].shortfall((await _configuration(admin, topic))[0]):  # noqa: ASYNC110
        await asyncio.sleep(_POLL_S)


async def _configuration(admin: AIOKafkaAdminClient, topic: str) -> tuple[dict[str, str], dict[str, str]]:
    """Every setting in force, and those of them that are the topic's own."""
    while True:
        (response,) = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
        code, message, _, _, entries = response.resources[0]
        if code != UnknownTopicOrPartitionError.errno:
            break
        await asyncio.sleep(_POLL_S)
    if code:
        raise SetupError(f"cannot read the settings of topic {topic}: {message or for_code(code).message}")
    known = [(name, value, source) for name, value, _, source, *_ in entries if value is not None]
    overrides = {name: value for name, value, source in known if source == _SET_ON_TOPIC}
    return {name: value for name, value, _ in known}, overrides
