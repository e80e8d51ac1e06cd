"""A backend with no pipe: its requests go out in one file, and its responses come in another."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from .cases import Json
from .protocol import BackendFault, Connection, read_response, request_line
from .seeded import AnyCase


def request_lines(order: Sequence[AnyCase]) -> Iterator[str]:
    return (request_line(k, case.op, case.input).decode() for k, case in enumerate(order, 1))


class Answers(Connection):
    """The responses to `count` requests, in any order. Every line must be the one answer to one."""

    live = False

    def __init__(self, lines: Iterable[bytes], count: int) -> None:
        self.lines: dict[int, list[tuple[int, bytes]]] = {}
        self.number, last = 0, 0
        for place, line in enumerate(lines, 1):
            if line.strip():
                # What has no known id is blamed on the request that should have come next.
                match = re.search(rb'"id"\s*:\s*([0-9]{1,9})\b', line)
                last = int(match[1]) if match and 1 <= int(match[1]) <= count else last + 1
                self.lines.setdefault(min(last, count), []).append((place, line))

    def skip(self) -> None:
        self.number += 1

    def ask(self, op: str, given: Json, large: bool = False) -> Json:
        self.number += 1
        found = self.lines.pop(self.number, [])
        if not found:
            raise BackendFault(f"the file has no answer to request {self.number}")
        if len(found) > 1:
            raise BackendFault(
                f"lines {found[0][0]} and {found[1][0]} both stand where the one answer to request "
                f"{self.number} should. The selection must be that of --write-requests"
            )
        try:
            return read_response(found[0][1], self.number)
        except BackendFault as fault:
            raise BackendFault(f"on line {found[0][0]}, {fault}") from None
