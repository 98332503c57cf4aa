"""Times the board on a local Kafka that holds many decisions: python -m tests.board.measure [COUNT]"""

import random
import statistics
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import httpx2
import orjson

from recoup.core.rules.register import RegisterRow
from recoup.core.step.offline import OfflineDecider
from tests.board.office import address
from tests.support import clients
from tests.support.broker import running_broker
from tests.support.commands import started
from tests.support.packets import POLICY, event, line, packet, terms
from tests.support.workers import eventually

SUPPLIERS = [f"Supplier {number}" for number in range(200)]


def decisions(count):
    """Of three lines each. A tenth await notice, and a tenth have an uncoded finding."""
    chance = random.Random(1)
    decider = OfflineDecider(POLICY, [RegisterRow(name, "active") for name in SUPPLIERS])
    for number in range(count):
        repaired = str(date.today() - timedelta(chance.randrange(90)))
        twists = {
            0: {"repair_date": repaired, "notified_date": None},
            1: {"finding": ""},
            2: {"finding": "NFF"},
        }
        lines = [line(f"C{number}-{at}", parts_cents=chance.randrange(10**6)) for at in range(3)]
        lines[0] |= twists.get(number % 10, {})
        names = {"packet_id": f"SRP-{number}", "supplier": chance.choice(SUPPLIERS)}
        yield decider.receive(event(packet(*lines, **names, agreement=terms(effective_to="2099-12-31"))))[
            0
        ].record


def median_ms(http, path):
    return 1000 * statistics.median(
        http.get(path).raise_for_status().elapsed.total_seconds() for _ in range(9)
    )


def main(count):
    records = list(decisions(count))
    with running_broker() as broker, tempfile.TemporaryDirectory() as folder:
        clients.create_topic(broker.address, "recoup.decisions", 8)
        for at in range(0, count, 10_000):
            clients.produce(broker.address, "recoup.decisions", records[at : at + 10_000])
        began = time.monotonic()
        with started(
            "board", "--port", 0, env={"RECOUP_BROKER": broker.address, "RECOUP_DATA_DIR": folder}
        ) as board:
            http = httpx2.Client(
                base_url=board.line("ready ").removeprefix("ready "), trust_env=False, timeout=60
            )
            eventually(lambda: http.get("/readyz").is_success, 1200, pause_s=0.5)
            size_mb = sum(path.stat().st_size for path in Path(folder).rglob("view.sqlite*")) / 1e6
            total = http.get("/api/decisions").json()["total"]
            print(f"{total:,} decisions read in {time.monotonic() - began:.0f} s into {size_mb:.0f} MB")
            queues = [
                "/",
                "/?memo=DRAFT",
                "/?supplier=supplier+7",
                "/?question=uncoded_finding",
                "/?q=c777-1",
            ]
            others = [
                f"/?page={count // 50}",
                address(orjson.loads(records[0])),
                "/api/decisions",
                "/overview",
            ]
            for path in queues + others:
                print(f"{median_ms(http, path):6.0f} ms  {path}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
