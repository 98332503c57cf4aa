import signal
import socket
import time

import pytest

from tests.support.clients import partition_counts, produce, read
from tests.support.commands import descendants, recoup, started, survivors


@pytest.mark.kafka
def test_records_outlive_a_kill_and_no_process_outlives_the_command(tmp_path):
    data = tmp_path / "a folder, with ünusual name"
    with started("broker", "--port", 0, "--data", data) as first:
        word, address = first.line().split()
        assert (word, address[:10]) == ("ready", "127.0.0.1:")
        produce(address, "kept", [b"one"])
        children = descendants(first.process.pid)
        assert children
        first.stop(signal.SIGKILL)
        assert not survivors(children, within_s=5)

    with started("broker", "--port", address[10:], "--data", data) as second:
        assert second.line() == f"ready {address}"
        assert [message.value() for message in read(address, "kept")] == [b"one"]
        children = descendants(second.process.pid)
        assert second.stop(signal.SIGTERM) == 0
        assert not survivors(children)
        assert second.stderr == ""


def test_ctrl_c_during_start_up_leaves_nothing(broker, tmp_path):
    with started("broker", "--port", 0, "--data", tmp_path) as starting:
        while not (tmp_path / "broker.log").exists():
            time.sleep(0.02)
        children = descendants(starting.process.pid)
        assert children
        assert starting.stop(signal.SIGINT) == 0
        assert not survivors(children, within_s=5)
        assert starting.stderr == ""


def test_a_busy_port_is_named_in_one_line(broker, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = recoup("broker", "--port", port, "--data", tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert f"port {port} is already in use" in line


def test_two_brokers_never_share_a_data_folder(broker):
    result = recoup("broker", "--port", 0, "--data", broker.data)
    assert result.returncode == 2
    assert "another broker is using" in result.stderr
    assert broker.running


def test_a_topic_made_by_writing_has_one_partition_the_brokers_clock_and_room(broker, prefix):
    produce(broker.address, prefix, [bytes(20 * 2**20)], timestamp=1)
    (message,) = read(broker.address, prefix)
    assert len(message.value()) == 20 * 2**20
    assert message.timestamp()[1] > 1
    assert partition_counts(broker.address)[prefix] == 1
