"""Makes clean packets, and gives them one flaw at a time."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from random import Random

from evals.generator import phrases
from evals.generator.truth import PERIOD, Line, Packet, figure

Wordings = Mapping[str, Mapping[str, list[str]]]

_DETAIL_LISTS = {"supplier_defect": "plain_defect", "rolled_up_line": "disguised_roll_up"}
_EFFECTIVE = (date(2026, 4, 10), date(2027, 3, 31))


class Author:
    def __init__(self, seed: str, wordings: Wordings) -> None:
        self.random = Random(seed)
        self._wordings = wordings
        self._decks: dict[tuple[str, str], list[str]] = {}

    def packet(self, packet_id: str, lines: int) -> Packet:
        pick = self.random
        part = f"{pick.randint(20000, 59999)}-B"
        packet = Packet(
            packet_id=packet_id,
            supplier=pick.choice(phrases.SUPPLIERS),
            part=part,
            form=pick.choice(("text", "text", "json")),
            share_pct=pick.choice(("40", "50", "62.5", "70", "85", "100")),
            window_days=pick.choice((30, 60, 90)),
            effective=_EFFECTIVE,
            covered=(part, f"{pick.randint(60000, 79999)}-C"),
            notes=pick.sample(phrases.NOTES, 2),
        )
        first_claim = pick.randint(10000, 99000)
        packet.lines = [self._line(packet, f"CLM-{first_claim + 7 * index}") for index in range(lines)]
        return packet

    def flaw(self, packet: Packet, line: Line, name: str) -> None:
        """`name` is an exclusion, `disguised_roll_up`, `reversal`, or `free_text:` and a class."""
        if name.startswith("free_text:"):
            line.meaning = name.removeprefix("free_text:")
            line.finding = self._deal("free_text", line.meaning)
        elif name == "disguised_roll_up":
            line.meaning = "rolled_up_line"
            line.finding = f"SUPPLIER DEFECT - {self._deal('detail', name)}"
        elif name == "reversal":
            self._reverse(packet, line)
        elif name == "outside_agreement":
            self._put_outside(line)
        elif name == "notice_time_barred":
            line.notified = line.repaired + timedelta(packet.window_days + self.random.choice((1, 1, 9, 40)))
        elif name == "labour_not_recoverable":
            packet.labour_recoverable = False
        else:
            line.meaning, line.finding, line.marked = name, self._coded(name), name == "rolled_up_line"

    def credit_a_part(self, packet: Packet) -> None:
        if figure(packet) > 1000 and self.random.random() < 0.3:
            packet.credits_cents.append(self.random.randint(100, figure(packet) // 2))

    def _line(self, packet: Packet, claim: str) -> Line:
        pick = self.random
        # The first effective day and the last day for notice both count, so both come up often.
        day = 0 if pick.random() < 0.1 else pick.randint(0, (PERIOD[1] - _EFFECTIVE[0]).days)
        lag = packet.window_days if pick.random() < 0.15 else pick.randint(0, packet.window_days)
        repaired = _EFFECTIVE[0] + timedelta(day)
        amounts = pick.randint(4000, 240000), pick.randint(2000, 60000)
        finding = self._coded("supplier_defect")
        return Line(
            claim, repaired, packet.part, *amounts, repaired + timedelta(lag), finding, "supplier_defect"
        )

    def _coded(self, meaning: str) -> str:
        codes = phrases.CODES[meaning]
        code = codes[0] if self.random.random() < 0.5 else self.random.choice(codes)
        separator = self.random.choice((" - ", " - ", ": "))
        return code + separator + self._deal("detail", _DETAIL_LISTS.get(meaning, meaning))

    def _deal(self, section: str, name: str) -> str:
        """Every wording is used before any is used again."""
        deck = self._decks.setdefault((section, name), [])
        if not deck:
            wordings = self._wordings[section][name]
            deck += self.random.sample(wordings, len(wordings))
        return deck.pop()

    def _put_outside(self, line: Line) -> None:
        if self.random.random() < 0.5:
            line.part = f"{self.random.randint(80000, 99999)}-F"
        else:
            early = line.repaired - _EFFECTIVE[0] + timedelta(1)
            line.repaired, line.notified = line.repaired - early, line.notified - early

    def _reverse(self, packet: Packet, line: Line) -> None:
        kind = self.random.choice(("core credit", "reversed", "claimed again"))
        if kind == "core credit":
            packet.lines.append(replace(line, parts_cents=-(line.parts_cents // 4), labour_cents=0))
            return
        packet.lines.append(replace(line, parts_cents=-line.parts_cents, labour_cents=-line.labour_cents))
        if kind == "claimed again":
            packet.lines.append(replace(line, parts_cents=line.parts_cents - 1500))
