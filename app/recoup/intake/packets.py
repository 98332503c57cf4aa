"""One record's bytes to one packet or withdrawal."""

from recoup.core.domain.packet import MAX_PACKET_BYTES, Packet, Withdrawal
from recoup.core.errors import Refusal
from recoup.intake.decoding import decode
from recoup.intake.json.packet import read_json_packet
from recoup.intake.json.text import looks_like_json
from recoup.intake.text.packet import read_text_packet


def read_packet(data: bytes) -> Packet | Withdrawal:
    """Raises `Refusal`, and nothing else, whatever the bytes."""
    if len(data) > MAX_PACKET_BYTES:
        raise oversized_packet(len(data))
    text = decode(data)
    if not text or text.isspace():
        raise Refusal("empty", "the input is empty; send a packet as text or JSON")
    return read_json_packet(text) if looks_like_json(text) else read_text_packet(text)


def oversized_packet(size_bytes: int) -> Refusal:
    limit_mib = MAX_PACKET_BYTES // 2**20
    return Refusal(
        "too_large", f"the packet is {size_bytes:,} bytes, over the limit of {limit_mib} MiB; split it"
    )
