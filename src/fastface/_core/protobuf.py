"""As much of Protocol Buffers' wire format as reading an ONNX file needs.

A message that is damaged raises `LookupError` or `ValueError`.
"""

from __future__ import annotations

from collections import defaultdict

_MOST_FIELDS = 100_000  # in one message; a large network's graph has some thousands


def fields(message: memoryview) -> dict[int, list[memoryview]]:
    """The bytes of a message's strings, inner messages and whole numbers, by field number."""
    found: dict[int, list[memoryview]] = defaultdict(list)
    at = 0
    for _ in range(_MOST_FIELDS):
        if at == len(message):
            return found
        key, at = varint(message, at)
        number, wire_type = divmod(key, 8)
        if wire_type == 0:
            start, at = at, varint(message, at)[1]
            found[number].append(message[start:at])
        elif wire_type == 2:
            length, at = varint(message, at)
            found[number].append(message[at : at + length])
            at += length
        else:
            at += {1: 8, 5: 4}[wire_type]
    raise ValueError("too many fields")


def varint(message: memoryview, at: int) -> tuple[int, int]:
    """A number of seven bits a byte, and where it ends."""
    value = 0
    for place in range(10):
        value |= (message[at + place] & 127) << 7 * place
        if message[at + place] < 128:
            return value, at + place + 1
    raise ValueError("a number is too long")
