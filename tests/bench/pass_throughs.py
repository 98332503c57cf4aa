"""The yardsticks: `python pass_throughs.py NAME BROKER IN OUT` copies one topic to another."""

import asyncio
import sys


def stock_faust(broker, source, sink):
    import faust

    async def main():
        app = faust.App(sink, broker=f"kafka://{broker}", value_serializer="raw", web_enabled=False)
        out = app.topic(sink)

        @app.agent(app.topic(source))
        async def copy(stream):
            async for value in stream:
                await out.send(value=value)

        await app.start()
        await app.wait_until_stopped()

    asyncio.run(main())


def bare_aiokafka(broker, source, sink):
    from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

    async def main():
        consumer = AIOKafkaConsumer(
            source, bootstrap_servers=broker, group_id=sink, auto_offset_reset="earliest"
        )
        async with consumer, AIOKafkaProducer(bootstrap_servers=broker, max_batch_size=2**18) as producer:
            while True:
                for records in (await consumer.getmany(timeout_ms=100)).values():
                    for record in records:
                        await producer.send(sink, record.value)

    asyncio.run(main())


def quix_streams(broker, source, sink):
    from quixstreams import Application

    app = Application(broker, consumer_group=sink, auto_offset_reset="earliest", loglevel=None)
    frame = app.dataframe(app.topic(source, value_deserializer="bytes"))
    frame.to_topic(app.topic(sink, value_serializer="bytes"))
    app.run()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
