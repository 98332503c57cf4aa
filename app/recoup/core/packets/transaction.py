"""A transaction: as much of one partition's work as one atomic commit carries.

The commit holds the new state, how far each input has been applied, and the outputs themselves.
So a replayed input is not applied twice, and what a crash left unsent is sent again
byte for byte.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict, cast

import orjson

from recoup.core.domain.messages import Alert
from recoup.core.errors import Refusal
from recoup.core.packets.case import Submitted, Withdrawn
from recoup.core.packets.decider import Decider, Ignored, Issued, PacketKey
from recoup.core.packets.events import Event, Redecide, Reviewed, Upheld
from recoup.core.packets.redecide_queue import RedecideQueue
from recoup.core.rules.policy import Policy
from recoup.core.rules.register import RegisterRow
from recoup.core.store.records import FORMAT, opened, pack, unpack
from recoup.core.store.state import Key, Lookup, State

PROGRESS: Key = ("progress",)
OUTBOX: Key = ("outbox",)

_MAX_BYTES = 2 * 1024 * 1024
_MAX_STEPS = 250


class Output(NamedTuple):
    topic: Literal["decisions", "alerts", "rejected"]
    supplier: str  # folded; it picks the partition
    key: bytes
    value: bytes  # for `rejected`: the reason, the cause and the record's Origin, packed


class RedecideReceipt(TypedDict):
    request_id: str
    policy_sha256: str  # the worker's; the request was carried out only if it named this one


class Progress(TypedDict):
    next_case_offset: int
    next_register_offset: int
    agenda_head: int
    agenda_tail: int
    redecide: RedecideReceipt | None


class Commit(NamedTuple):
    writes: dict[bytes, bytes | None]
    outputs: list[Output]
    issued: list[Issued]
    alerts: Sequence[Alert] = ()

    @property
    def size_bytes(self) -> int:
        return sum(map(len, filter(None, self.writes.values())))


def load_progress(state: State) -> Progress:
    if record := state.read(PROGRESS):
        version, stored = opened(record)
        # Format 1 kept only a partition's own rows of the register, so that is read again.
        return cast(Progress, stored | {"next_register_offset": 0} if version == 1 else stored)
    return {
        "next_case_offset": 0,
        "next_register_offset": 0,
        "agenda_head": 0,
        "agenda_tail": 0,
        "redecide": None,
    }


def unsent_outputs(lookup: Lookup) -> list[Output]:
    """The last commit's outputs, unless they are known to have been acknowledged."""
    record = State(lookup).read(OUTBOX)
    if record is None:
        return []
    header, *values = record.split(b"\n")
    return [
        Output(topic, supplier, key.encode(), value)
        for (topic, supplier, key), value in zip(unpack(header), values, strict=True)
    ]


class Transaction:
    """Begin one only when the last transaction's outputs are acknowledged: its outbox replaces theirs."""

    def __init__(self, lookup: Lookup, policy: Policy) -> None:
        self._state, self._policy = State(lookup), policy
        self.progress = load_progress(self._state)
        self._progress_before = self.progress.copy()
        self._queue = RedecideQueue(self._state, self.progress["agenda_head"], self.progress["agenda_tail"])
        if (record := self._state.read(PROGRESS)) and opened(record)[0] < FORMAT:
            self._queue.add_everything(forced=False)  # opening a case migrates it
        self._decider = Decider(self._state, self._queue, policy)
        self._issued: list[Issued] = []
        self._ignored: list[Ignored] = []
        self._refused: list[Output] = []
        self._steps = self._issued_bytes = 0

    @property
    def full(self) -> bool:
        return self._steps >= _MAX_STEPS or self._state.written_bytes + self._issued_bytes >= _MAX_BYTES

    @property
    def has_queue(self) -> bool:
        return bool(self._queue)

    def take_row(self, offset: int, row: RegisterRow) -> None:
        if offset >= self.progress["next_register_offset"]:
            self._decider.file_row(row)
            self.pass_register(offset + 1)

    def pass_register(self, next_offset: int) -> None:
        """Every row before `next_offset` that is this partition's has been taken."""
        self.progress["next_register_offset"] = max(self.progress["next_register_offset"], next_offset)

    def work_queue(self) -> bool:
        """Work until the transaction is full. True if there is then room, and leave, for another event."""
        while self._queue and not self.full:
            self._note(self._decider.work())
        return not self.full

    def take_event(self, offset: int, event: Event) -> None:
        if offset < self.progress["next_case_offset"]:
            return
        self.progress["next_case_offset"] = offset + 1
        if isinstance(event, Redecide):
            self.progress["redecide"] = {"request_id": event.request_id, "policy_sha256": self._policy.sha256}
            if event.policy_sha256 == self._policy.sha256:
                self._queue.add_everything(forced=True)
        elif isinstance(event, Reviewed | Upheld):
            self._take_word(event)
        else:
            self.take_packet(event)

    def take_packet(self, event: Submitted | Withdrawn) -> None:
        """Needs no offset: a replayed packet changes nothing, unless it brings a fuller reading."""
        self._note(self._decider.receive(event))

    def _take_word(self, event: Reviewed | Upheld) -> None:
        """What people say can be refused only here, where the packet is known."""
        issued = None
        try:
            if isinstance(event, Reviewed):
                issued = self._decider.review(event)
            else:
                self._decider.uphold(event)
        except Refusal as refusal:
            self._refused.append(
                Output("rejected", "", b"", pack((refusal.reason, refusal.cause, event.origin[:])))
            )
            self._issued_bytes += len(self._refused[-1].value)
        self._note(issued)

    def close(self) -> Commit:
        self.progress["agenda_head"], self.progress["agenda_tail"] = self._queue.head, self._queue.tail
        if self.progress != self._progress_before:
            self._state.put(PROGRESS, self.progress)
        outputs = [output for issued in self._issued for output in _outputs(issued)]
        outputs += [_alert_output(*each) for each in self._ignored] + self._refused
        if outputs:
            # Directly after the progress record, which `recoup redecide` relies on to attribute it.
            # Compact JSON has no raw line feed, so one can frame the values without re-encoding them.
            header = pack([(output.topic, output.supplier, output.key.decode()) for output in outputs])
            self._state.write(OUTBOX, b"\n".join([header, *(output.value for output in outputs)]))
        alerts = [alert for each in self._issued for alert in each.alerts]
        return Commit(
            self._state.writes, outputs, self._issued, alerts + [each.alert for each in self._ignored]
        )

    def _note(self, issued: Issued | Ignored | None) -> None:
        self._steps += 1
        if isinstance(issued, Ignored):
            self._ignored.append(issued)
        elif issued:
            self._issued.append(issued)
            self._issued_bytes += len(issued.record)


def _outputs(issued: Issued) -> list[Output]:
    decision = Output("decisions", issued.key[0], orjson.dumps(issued.key), issued.record)
    return [decision, *(_alert_output(issued.key, alert) for alert in issued.alerts)]


def _alert_output(key: PacketKey, alert: Alert) -> Output:
    return Output("alerts", key[0], orjson.dumps(key), orjson.dumps(alert))
