import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recoup.core.findings.phrases import Phrases, tokens_of, words_at
from recoup.core.findings.rollup_signs import CELL_SIGNS, INNOCENT, KINDS
from recoup.core.findings.rollup_words import WORD_CLASSES
from recoup.core.findings.rollups import roll_up_sign
from tests.support.packets import ROOT

VOICES = {
    path.stem: tomllib.loads(path.read_text(encoding="utf-8"))
    for path in sorted(Path(__file__).with_name("wordings").glob("*.toml"))
}
TUNING = tomllib.loads((ROOT / "evals" / "wordings" / "tuning.toml").read_text(encoding="utf-8"))["detail"]
VOICES["tuning"] = {"roll_ups": TUNING["disguised_roll_up"], "plain": TUNING["plain_defect"]}
KNOWN_WRONG = {
    "RO 1201-1219",  # reads as one repair order's number
    "16 no claims, brush wear",  # reads as a denial
    "The pack's 12 modules were scanned; one has a failed weld",  # reads as twelve repairs
}


def sign(words):
    return roll_up_sign("CLM-1", f"SUPPLIER DEFECT - {words}")


@pytest.mark.parametrize("voice", VOICES)
def test_disguised_roll_ups_are_caught(voice):
    assert {words for words in VOICES[voice]["roll_ups"] if not sign(words)} <= KNOWN_WRONG


@pytest.mark.parametrize("voice", VOICES)
def test_plain_defects_are_left_alone(voice):
    assert {words for words in VOICES[voice]["plain"] if sign(words)} <= KNOWN_WRONG


@pytest.mark.parametrize(
    "claim",
    [
        *["VARIOUS", "Misc.", "multiple claims", "see attached", "ALL", "Q2 TOTAL", "BATCH 7", "12 claims"],
        *["CLM-40 to CLM-55", "CLM-1/CLM-2", "CLM-1, 2, 3", "4410 - 4419", "4410–4419", "CLM-1 x12"],
        *["CLM-1..9", "CLM-1 et al", "CLM-1 & CLM-2", "C1001-C1009", "CLM-1 +4"],
    ],
)
def test_a_claim_cell_that_names_several_is_the_sign(claim):
    assert roll_up_sign(claim, "SUPPLIER DEFECT") == claim


@pytest.mark.parametrize(
    "claim",
    ["CLM-1", "C", "2026/0042/01", "CLM-2026-0042", "WC 44120", "AX12-7", "88120-A", "TO-1", "CLM-1 R2"],
)
def test_one_claims_id_is_no_sign(claim):
    assert roll_up_sign(claim, "SUPPLIER DEFECT") is None


def test_the_sign_is_the_findings_own_words():
    assert sign("shaft undersize on 19  Vehicles.") == "19 Vehicles"
    assert sign("İ, leak ×12") == "x12"


def test_an_innocent_phrase_excuses_only_itself():
    assert sign("bolts x4 sheared") is None
    assert sign("bolts x4 sheared on 9 trucks") == "9 trucks"


def test_the_quick_scan_agrees_with_the_full_search():
    phrases = Phrases((each for kind in KINDS for each in kind.signs), WORD_CLASSES)
    texts = [text for voice in VOICES.values() for kind in ("roll_ups", "plain") for text in voice[kind]]
    texts += [text[: len(text) // 2] for text in texts]
    found = [any(phrases.find(tokens_of(text))) for text in texts]
    assert set(found) == {True, False}
    assert [phrases.occur_in(text) for text in texts] == found


def test_the_notation_matches_what_it_says():
    phrases = Phrases(["a b? C* d", "x|y ... FEW"], {"C": "c D", "D": "e"})

    def found(text):
        return [words_at(text, match) for match in phrases.find(tokens_of(text))]

    assert found("a d, A b c e d, a b b d, a c c c c c d") == ["a d", "A b c e d"]
    assert found("y then some 4, x, 4, x 40") == ["y then some 4"]


@pytest.mark.parametrize("phrase", ["MISSPELT claims", "a? b", "a b*"])
def test_a_badly_written_phrase_is_refused(phrase):
    with pytest.raises(ValueError, match=r"no word class|optional slot"):
        Phrases([phrase], WORD_CLASSES)


def test_every_listed_word_is_one_token_and_every_class_is_used():
    phrases = [*INNOCENT, *CELL_SIGNS, *(each for kind in KINDS for each in kind.signs + kind.unless)]
    Phrases(phrases, WORD_CLASSES)
    slots = (slot.rstrip("?*") for phrase in phrases for slot in phrase.split())
    names = {name for slot in slots for name in slot.split("|")} | set(
        " ".join(WORD_CLASSES.values()).split()
    )
    assert [name for name in names if not name.isupper() and tokens_of(name)[:-1] != [name]] == []
    assert WORD_CLASSES.keys() <= names


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["12", " claims", " x", "-", ",", " ", "٣", "²", "İ"]) | st.text(max_size=3)))
def test_any_text_gets_an_answer_and_a_sign_is_never_blank(pieces):
    text = "".join(pieces)
    assert roll_up_sign("CLM-1", text) != ""
    assert roll_up_sign(text, "") in (None, text)


@pytest.mark.parametrize("unit", ["cracked at the hub ", "1", "a.", "1,", "a-111", "no claims ", "bolts x4 "])
@pytest.mark.slow
def test_a_huge_finding_is_read_in_linear_time(unit):
    started = time.process_time()
    assert sign(unit * (2**19 // len(unit)) + " on 19 vehicles")
    assert time.process_time() - started < 5  # anything quadratic takes minutes
