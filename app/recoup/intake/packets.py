"""One record's bytes to one packet or withdrawal."""

from recoup.core.errors import Refusal
from recoup.core.packet import MAX_PACKET_BYTES, Packet, Withdrawal
from recoup.intake.decoding import decode
from recoup.intake.json_text import looks_like_json
from recoup.intake.text_packet import read_text_packet
from recoup.intake.text_template import read_template


def read_packet(data: bytes) -> Packet | Withdrawal:
    """Raises `Refusal`, and nothing else, whatever the bytes."""
    if len(data) > MAX_PACKET_BYTES:
        raise oversized_packet(len(data))
    text = decode(data)
    if not text or text.isspace():
        raise Refusal("empty", "the input is empty; send a packet as text or JSON")
    if not looks_like_json(text):
        return read_template(text) or read_text_packet(text)
    from recoup.intake.json_packet import read_json_packet  # late, as a text packet does not need it

    return read_json_packet(text)


def oversized_packet(size_bytes: int) -> Refusal:
    limit_mib = MAX_PACKET_BYTES // 2**20
    return Refusal(
        "too_large", f"the packet is {size_bytes:,} bytes, over the limit of {limit_mib} MiB; split it"
    )
