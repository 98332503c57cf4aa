import json
import signal
import socket
from pathlib import Path

import pytest

from tests.support.clients import read
from tests.support.commands import recoup, started

CASES = Path(__file__).parent.parent / "cases"
SAMPLE = json.loads((CASES / "sample.json").read_text())


def test_the_broker_has_each_files_own_bytes_when_the_command_returns(broker, prefix, kafka_env):
    files = [*sorted((CASES / "rules").iterdir()), CASES / "edges" / "windows-utf16.txt"]
    result = recoup("publish", CASES / "rules", files[-1], env=kafka_env)
    assert (result.returncode, result.stderr) == (0, "")
    assert f"Published {len(files)} packets" in result.stdout
    stored = [message.value() for message in read(broker.address, f"{prefix}.packets")]
    assert sorted(stored) == sorted(file.read_bytes() for file in files)


def test_a_refused_file_is_named_and_the_rest_go_on(broker, prefix, kafka_env):
    paths = [CASES / "edges" / "impossible-date.txt", "absent.txt", CASES / "sample.txt"]
    result = recoup("publish", *paths, "--json", env=kafka_env)
    assert result.returncode == 1
    first, second = result.stderr.splitlines()
    assert "impossible-date.txt: line " in first
    assert "absent.txt" in second
    (message,) = read(broker.address, f"{prefix}.packets")
    assert json.loads(result.stdout) == {
        "source": str(CASES / "sample.txt"),
        "supplier": "Harlow Pumps",
        "packet_id": "SRP-9001",
        "partition": message.partition(),
        "offset": message.offset(),
    }


def test_one_packets_submissions_keep_their_order_however_it_is_spelt(broker, prefix, kafka_env):
    spellings = ["Harlow Pumps", "HARLOW  PUMPS", "harlow pumps"]
    sent = [SAMPLE | {"supplier": spellings[n % 3], "notes": [str(n)]} for n in range(1500)]
    sent.append({"supplier": "Harlow pumps", "packet_id": "srp-9001", "withdrawn": True})
    result = recoup("publish", "-", stdin="\n".join(map(json.dumps, sent)), env=kafka_env)
    assert result.returncode == 0, result.stderr
    messages = read(broker.address, f"{prefix}.packets")
    assert len({message.key() for message in messages}) == 1
    assert [json.loads(message.value()) for message in messages] == sent


def test_a_packet_near_the_size_limit_gets_through(broker, prefix, kafka_env, tmp_path):
    large = tmp_path / "large.txt"
    large.write_bytes((CASES / "sample.txt").read_bytes() + b"  Another note.\n" * 260_000)
    assert recoup("publish", large, env=kafka_env).returncode == 0
    assert [message.value() for message in read(broker.address, f"{prefix}.packets")] == [large.read_bytes()]


@pytest.mark.slow
def test_no_broker_is_one_line_that_says_what_to_do():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        # Warnings show a socket left open. Dev mode would too, but it also reports a busy machine.
        env = {"RECOUP_BROKER": address, "PYTHONWARNINGS": "default"}
        result = recoup("publish", CASES / "sample.txt", env=env)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert address in line
    assert "recoup broker" in line


def test_ctrl_c_stops_the_sending(broker, prefix, kafka_env, tmp_path):
    packets = tmp_path / "many.jsonl"
    packets.write_text("\n".join(json.dumps(SAMPLE | {"packet_id": f"P-{n}"}) for n in range(20_000)))
    with started("publish", packets, "--json", env=kafka_env) as publishing:
        publishing.line("packet_id")
        assert publishing.stop(signal.SIGINT) == 130
        assert publishing.stderr == "recoup: interrupted; anything that was already sent stays sent\n"
    assert 0 < len(read(broker.address, f"{prefix}.packets")) < 15_000
