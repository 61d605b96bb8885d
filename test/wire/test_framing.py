import struct
import zlib

import numpy as np
import pytest

from ros_ppo.wire import framing
from ros_ppo.wire.framing import PIECE_BYTES, Envelope, Receiver, RefusedError, Sender

RUN, ALICE, BOB = "01" * 8, "aa" * 8, "bb" * 8
LONG = np.random.default_rng(0).bytes(2 * PIECE_BYTES + 1)


def refusal(receiver, piece):
    with pytest.raises(RefusedError) as caught:
        receiver.receive(piece)
    return caught.value.reason


def piece_as_documented(payload, version=1, count=1):
    header = b"\x02" + bytes.fromhex(RUN + ALICE) + struct.pack("<QHH", 1, 0, count)
    return b"RPPO" + struct.pack("<HI", version, zlib.crc32(header + payload)) + header + payload


def test_the_layout_is_the_documented_one():
    assert Sender(ALICE).pieces(2, RUN, b"hello") == [piece_as_documented(b"hello")]


@pytest.mark.parametrize(("size", "count"), [(1, 1), (PIECE_BYTES, 1), (2 * PIECE_BYTES + 1, 3)])
def test_a_payload_arrives_whole_with_its_last_piece(size, count):
    receiver = Receiver()
    results = [receiver.receive(each) for each in Sender(ALICE).pieces(1, RUN, LONG[:size])]
    assert results == [None] * (count - 1) + [Envelope(1, RUN, ALICE, LONG[:size])]


def test_the_pieces_of_two_senders_may_interleave():
    receiver = Receiver()
    both = Sender(ALICE).pieces(1, RUN, LONG), Sender(BOB).pieces(1, RUN, LONG[::-1])
    results = [receiver.receive(piece) for pair in zip(*both, strict=True) for piece in pair]
    assert results[-2:] == [Envelope(1, RUN, ALICE, LONG), Envelope(1, RUN, BOB, LONG[::-1])]


def test_every_flipped_bit_and_every_cut_is_refused_and_leaves_no_trace():
    receiver, piece = Receiver(), piece_as_documented(b"hello")
    for position in range(len(piece)):
        assert refusal(receiver, piece[:position]) == "damaged"
        for bit in range(8):
            flipped = bytearray(piece)
            flipped[position] ^= 1 << bit
            assert refusal(receiver, flipped) == ("foreign" if position < 6 else "damaged")
    assert receiver.receive(piece).payload == b"hello"


def test_a_repeated_or_older_message_is_refused():
    receiver, sender = Receiver(), Sender(ALICE)
    (first,), (second,) = sender.pieces(1, RUN, b"1"), sender.pieces(1, RUN, b"2")
    receiver.receive(second)
    assert [refusal(receiver, second), refusal(receiver, first)] == ["repeated"] * 2


def test_a_message_that_lost_a_piece_is_refused_and_the_next_one_arrives():
    receiver, sender = Receiver(), Sender(ALICE)
    first, _, last = sender.pieces(1, RUN, LONG)
    receiver.receive(first)
    assert refusal(receiver, last) == "incomplete"
    assert receiver.receive(sender.pieces(1, RUN, b"next")[0]).payload == b"next"


def test_another_version_of_the_format_is_named():
    with pytest.raises(RefusedError, match="wire format 2"):
        Receiver().receive(piece_as_documented(b"hello", version=2))


def test_oversized_messages_are_refused_at_both_ends(monkeypatch):
    assert refusal(Receiver(), piece_as_documented(LONG)) == "oversized"
    assert refusal(Receiver(), piece_as_documented(b"x", count=1025)) == "oversized"
    monkeypatch.setattr(framing, "MAX_PIECES", 2)
    with pytest.raises(RefusedError, match="oversized"):
        Sender(ALICE).pieces(1, RUN, LONG)


def test_unfinished_messages_of_vanished_senders_are_forgotten():
    receiver = Receiver()
    first, second, _ = Sender(ALICE).pieces(1, RUN, LONG)
    receiver.receive(first)
    for number in range(100):
        receiver.receive(Sender(f"{number:016x}").pieces(1, RUN, LONG)[0])
    assert refusal(receiver, second) == "incomplete"
