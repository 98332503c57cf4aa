import tomllib
from datetime import date

import pytest

from recoup.core.domain.reading import Tokens
from recoup.core.errors import SetupError
from recoup.model.prices import Rate, load_prices
from recoup.runtime.bundled import bundled

ENTRY = '[models."m"]\nas_of = 2026-01-31\n'


def load(tmp_path, text):
    path = tmp_path / "prices.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_prices(path)


def test_every_shipped_price_names_its_source_and_date():
    written = tomllib.loads(bundled("policy", "prices.toml").read_text())["models"]
    assert written
    assert load_prices(None).keys() == written.keys()
    assert all(entry["source"] and isinstance(entry["as_of"], date) for entry in written.values())


def test_decimals_are_exact_and_cached_input_defaults_to_input(tmp_path):
    # 4.1 * 1e6 is 4099999.99... as a float.
    rates = load(tmp_path, "\ufeff" + ENTRY + "input = 4.1\noutput = 8")
    assert rates == {"m": Rate("2026-01-31", 4_100_000, 8_000_000, 4_100_000)}


def test_a_date_or_a_price_may_be_a_string_and_a_model_may_be_free(tmp_path):
    rates = load(tmp_path, '[models.m]\nas_of = "2026-01"\ninput = "0.07"\noutput = 0\ncached_input = 1e-9')
    assert rates == {"m": Rate("2026-01", 70_000, 0, 1)}


@pytest.mark.parametrize(
    ("tokens", "micro_usd"),
    [
        (Tokens(), 0),
        (Tokens(input=1), 1),
        (Tokens(input=1000, output=100), 210),
        (Tokens(input=1000, output=100, cached=400, reasoning=60), 180),
        (Tokens(input=1000, cached=5000), 75),
    ],
)
def test_a_cost_counts_each_token_once_and_rounds_up(tokens, micro_usd):
    assert Rate("2026-01-31", 150_000, 600_000, 75_000).cost_micro_usd(tokens) == micro_usd


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no \\[models"),
        ("models = [", "Invalid value"),
        (b"\xff\xfe", "utf-8"),
        ("[models]\nm = 3", "expected a table"),
        ("[models.gpt-4.1]\nas_of = 2026-01-31\ninput = 1\noutput = 1", "needs quotes"),
        ("[models.m]\ninput = 1\noutput = 1", "as_of is missing"),
        ("[models.m]\nas_of = 7\ninput = 1\noutput = 1", "as_of: expected a date"),
        (ENTRY + "input = 1", "'m': output is missing"),
        (ENTRY + "input = 1\noutput = 1\ncached = 0", "unknown field 'cached'"),
        (ENTRY + "input = 1\noutput = 1\ncached_input = 2", "more than input"),
        *(
            (ENTRY + f"output = 1\ninput = {bad}", "input: expected USD")
            for bad in ("-1", "nan", "inf", "true", '"$1"', "[1]", "1e30")
        ),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(SetupError, match=f"^RECOUP_MODEL_PRICES: .*prices.toml: .*{cause}"):
        load(tmp_path, text)


def test_a_missing_table_is_refused(tmp_path):
    with pytest.raises(SetupError, match=r"RECOUP_MODEL_PRICES: .*No such file"):
        load_prices(tmp_path / "none.toml")
