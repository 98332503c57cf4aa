import itertools
import json

from recoup.core.packets.codec import pack_event
from recoup.core.packets.events import Origin, Reviewed
from recoup.core.rules.register import RegisterRow
from recoup.core.rules.reviews import ReviewRequest
from recoup.core.step.events import unpack_event
from recoup.core.step.transaction import Transaction
from recoup.core.store.records import unpack
from tests.support.packets import POLICY, SUPPLIER, event


class Office:
    """The decide step, with every event passed through its stored form."""

    def __init__(self):
        self.table, self.offsets, self.current, self.refusals = {}, itertools.count(), {}, []
        self.alerts = []
        self.set_register("active")

    def set_register(self, state, supplier=SUPPLIER, **scope):
        self._transaction(
            lambda transaction: transaction.take_row(
                next(self.offsets), RegisterRow(supplier, state, **scope)
            )
        )
        return self.current.get("SRP-1")

    def take(self, sent):
        self._transaction(
            lambda transaction: transaction.take_event(next(self.offsets), unpack_event(pack_event(sent)))
        )
        return self.current.get("SRP-1")

    def send(self, source, read=None):
        return self.take(event(source, next(self.offsets), read))

    def origin(self):
        return Origin("reviews", 0, next(self.offsets), 1_800_000_000_000, "{}")

    def review(self, verdict, findings=None, answers=(), of=None, packet_id="SRP-1"):
        aimed_at = (of or self.current[packet_id])["decision_id"]
        request = ReviewRequest(
            aimed_at, "Reviewer A", verdict, "why", list((findings or {}).items()), answers
        )
        self.last_review = Reviewed(SUPPLIER, packet_id, request, self.origin())
        return self.take(self.last_review)

    def _transaction(self, act):
        transaction = Transaction(self.table.get, POLICY)
        act(transaction)
        transaction.work_queue()
        writes, outputs, *_ = transaction.close()
        self.table.update(writes)
        for output in outputs:
            if output.topic == "decisions":
                decision = json.loads(output.value)
                self.current[decision["packet_id"]] = decision
            elif output.topic == "alerts":
                self.alerts.append(json.loads(output.value))
            else:
                self.refusals.append(unpack(output.value)[:2])
