"""Reads the output topics as a customer would, and checks each promise at every record."""

from collections import Counter, defaultdict

import orjson

from tests.simulation import oracle

_VERSIONING = {"decision_id", "version", "supersedes", "changes", "previously_drafted_cents", "policy"}
_ALWAYS_NAMED = "memo outcome rule exclusion recoverable_cents pending_cents register revision withdrawn"


def key_of(decision):
    return decision["supplier"].lower(), decision["packet_id"].lower()


class Consumer:
    def __init__(self, reached):
        self.versions = defaultdict(list)
        self.holders = {}  # worked out from the decisions alone
        self.seen = set()
        self._bytes_named = {}
        self._alerts = defaultdict(list)
        self._reached = reached

    def read(self, output):
        message = orjson.loads(output.value)
        key = key_of(message)
        assert (output.supplier, orjson.loads(output.key)) == (key[0], list(key))
        if output.topic == "alerts":
            names = [message["alert_id"]]
        else:
            names = [message["decision_id"], (key, message["version"])]
        for name in names:
            assert self._bytes_named.setdefault(name, output.value) == output.value, f"{name} is two records"
        if output in self.seen:
            self._reached["duplicate output"] += 1
        elif output.topic == "alerts":
            assert self._bytes_named.get(message["decision_id"]), "an alert for no decision"
            if message["kind"] == "input_ignored":
                assert message["revision"] == self.versions[key][message["version"] - 1]["revision"]
            else:
                self._alerts[key, message["version"], message["decision_id"]].append(message["kind"])
            self._reached[message["kind"]] += 1
        else:
            self._follow_versions(self.versions[key], message)
            self._follow_claims(key, message)
        self.seen.add(output)

    def current(self, key):
        """The highest version, with what the oracle predicts drawn out as fields."""
        assert self.versions[key], f"{key} was lost"
        decision = self.versions[key][-1]
        questions, model = decision["open_questions"], decision["model"]
        return decision | {
            "asked": sorted({each["reason"] for each in questions}),
            "waits_for": [
                each["held_by"].lower() for each in questions if each["reason"] == "duplicate_claim"
            ],
            "answer_serial": model and model["tokens"]["input"],
        }

    def check_alerts(self):
        due = {}
        for key, versions in self.versions.items():
            for superseded, decision in zip([None, *versions], versions, strict=False):
                if kinds := oracle.alert_kinds(decision, superseded):
                    due[key, decision["version"], decision["decision_id"]] = Counter(kinds)
        assert {name: Counter(kinds) for name, kinds in self._alerts.items()} == due, "wrong alerts"

    def _follow_versions(self, versions, decision):
        assert decision["version"] == len(versions) + 1, "a gap in the versions"
        drafted = [each["recoverable_cents"] for each in versions if each["memo"] == "DRAFT"]
        assert decision["previously_drafted_cents"] == (drafted[-1] if drafted else None)
        if versions:
            _check_succession(versions[-1], decision)
            self._reached["revived"] += versions[-1]["withdrawn"] and not decision["withdrawn"]
        else:
            assert (decision["supersedes"], decision["changes"]) == (None, [])
        versions.append(decision)
        self._reached[decision["rule"]] += 1
        self._reached.update(question["reason"] for question in decision["open_questions"])

    def _follow_claims(self, key, decision):
        """A current DRAFT holds all that it counts, so one holder a claim means one DRAFT a claim."""
        supplier, packet_id = key
        lines = [line for line in decision["lines"] if line["counted"]]
        counted = {(supplier, line["claim"].lower(), line["part"].lower()) for line in lines}
        counted |= {
            (supplier, line["claim"].lower(), line["parts_cents"]) for line in lines
        }  # under any part
        for claim, holder in list(self.holders.items()):
            if (claim[0], holder) == key and claim not in counted:
                del self.holders[claim]
        if decision["memo"] == "DRAFT":
            for claim in counted:
                assert self.holders.setdefault(claim, packet_id) == packet_id, f"{claim} is drafted twice"
            freed = any(change["field"] == "claims_held_by" for change in decision["changes"])
            self._reached["claim handed over"] += freed


def _check_succession(before, after):
    assert after["supersedes"] == before["decision_id"]
    differing = {name for name in after if after[name] != before[name]} - _VERSIONING
    assert differing, "a version that says nothing new"
    changes = {change["field"]: change for change in after["changes"]}
    assert changes, "a version that names no change"
    assert all(change["why"] for change in changes.values())
    for name in [*_ALWAYS_NAMED.split(), "packet_sha256"]:
        named = (changes[name]["before"], changes[name]["after"]) if name in changes else None
        assert named == ((before[name], after[name]) if name in differing else None), f"changes: {name}"
