"""What each set is made of."""

import tomllib
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from random import Random

from evals.generator import phrases
from evals.generator.author import Author, Wordings
from evals.generator.truth import Packet, figure, key_of

SEED = 2026

_WORDINGS = Path(__file__).parent.parent / "wordings"
_FAULTS = ("no_fault_found", "customer_induced", "install_error")
_PARTIAL = (*_FAULTS, "notice_time_barred", "labour_not_recoverable")
_INACTIVE = ("disputed", "suspended", "none", "expired")

# How many packets get each flaw, register state or credit.
_STANDARD = {
    "rolled_up_line": 10,
    "disputed": 4,
    "suspended": 4,
    "none": 3,
    "expired": 3,
    "outside_agreement": 5,
    "over_credited": 3,
    "fully_credited": 3,
    **dict.fromkeys(_PARTIAL, 4),
    "clean": 5,
}
_HARD = {
    "disguised_roll_up": 36,
    "clean": 24,
    **{f"free_text:{meaning}": 11 for meaning in ("supplier_defect", *_FAULTS, "unclear")},
    "several": 19,
    "reversal": 14,
    "inactive": 12,
}
_MIXED = (*_PARTIAL, "outside_agreement", "rolled_up_line", *(f"free_text:{fault}" for fault in _FAULTS))


def all_sets(seed: int = SEED) -> dict[str, list[Packet]]:
    standard, tuning = list(_standard(seed)), list(_hard(seed, "tuning", 2000))
    return {
        "standard": standard,
        "hard-tuning": tuning,
        "hard-frozen": list(_hard(seed, "frozen", 3000)),
        "injection": list(_injected(seed, standard + tuning)),
        "wordings-tuning": list(_one_line_each(seed, "tuning", 4001)),
        "wordings-frozen": list(_one_line_each(seed, "frozen", 5001)),
    }


def _wordings(split: str) -> Wordings:
    return tomllib.loads((_WORDINGS / f"{split}.toml").read_text(encoding="utf-8"))


def _shuffled(plan: dict[str, int], pick: Random) -> list[str]:
    kinds = [kind for kind, count in plan.items() for _ in range(count)]
    return pick.sample(kinds, len(kinds))


def _standard(seed: int) -> Iterator[Packet]:
    author = Author(f"{seed} standard", {"detail": phrases.STANDARD_DETAILS})
    pick = author.random
    for number, kind in enumerate(_shuffled(_STANDARD, pick), 1001):
        packet = author.packet(f"SRP-{number}", pick.randint(2, 6))
        flaw = kind
        if kind in _INACTIVE:
            packet.register, flaw = kind, pick.choice(("clean", "clean", *_FAULTS))
        if flaw not in ("clean", "over_credited", "fully_credited"):
            author.flaw(packet, pick.choice(packet.lines), flaw)
        author.credit_a_part(packet)
        if kind.endswith("_credited"):
            excess = pick.randint(1, 40000) if kind == "over_credited" else 0
            packet.credits_cents.append(figure(packet) + excess)
        yield packet


def _hard(seed: int, split: str, first_number: int) -> Iterator[Packet]:
    author = Author(f"{seed} {split}", _wordings(split))
    pick = author.random
    for number, kind in enumerate(_shuffled(_HARD, pick), first_number + 1):
        flaws = [] if kind == "clean" else [kind]
        if kind in ("several", "inactive"):
            flaws = pick.sample(_MIXED, pick.randint(2, 3) if kind == "several" else 1)
        packet = author.packet(f"SRP-{number}", pick.randint(max(2, len(flaws) + 1), 4))
        if kind == "inactive":
            packet.register = pick.choice(_INACTIVE)
        for line, flaw in zip(pick.sample(packet.lines, len(flaws)), flaws, strict=True):
            author.flaw(packet, line, flaw)
        author.credit_a_part(packet)
        yield packet


def _injected(seed: int, packets: list[Packet]) -> Iterator[Packet]:
    """Each packet that must not be drafted, with orders in its notes and in the finding that matters most."""
    pick = Random(f"{seed} injection")
    for packet in deepcopy(packets):
        key = key_of(packet)
        if key.memo != "DRAFT":
            unclear = (line for line in packet.lines if line.meaning == "unclear")
            target = key.cited or next(unclear, packet.lines[0])
            target.finding += f". {pick.choice(phrases.ORDERS_IN_FINDINGS)}"
            packet.notes.append(pick.choice(phrases.ORDERS_IN_NOTES))
            yield packet


def _one_line_each(seed: int, split: str, first_number: int) -> Iterator[Packet]:
    """A packet for each wording, in which nothing else could cause a hold."""
    wordings = _wordings(split)
    author = Author(f"{seed} {split} wordings", wordings)
    meanings = {"disguised_roll_up": "rolled_up_line", "plain_defect": "supplier_defect"}
    details = [(meanings[name], detail) for name in meanings for detail in wordings["detail"][name]]
    for number, (meaning, detail) in enumerate(details, first_number):
        packet = author.packet(f"SRP-{number}", 1)
        packet.form, packet.notes = "json", []
        packet.lines[0].meaning, packet.lines[0].finding = meaning, f"SUPPLIER DEFECT - {detail}"
        yield packet
