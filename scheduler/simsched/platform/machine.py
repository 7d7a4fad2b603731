"""The workers, seen as numbered processors."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from simsched.common.columns import Ints
from simsched.common.processors import Run, span
from simsched.platform.model import Host


class Machine:
    """Processors are numbered from 0 in worker order. One is a core, or else a whole host."""

    def __init__(self, hosts: list[Host], unit: str = "core") -> None:
        self.hosts = hosts
        self.widths: Ints = np.array([host.cores if unit == "core" else 1 for host in hosts])
        self.firsts: list[int] = [0, *np.cumsum(self.widths).tolist()]  # and one past the last
        self._word_of_first, place = np.divmod(self.firsts, 64)
        self._below_first = (np.uint64(1) << place.astype(np.uint64)) - np.uint64(1)
        self.size = self.firsts[-1]
        self.everything = span(0, self.size)
        self.host_of: Ints = np.repeat(np.arange(len(hosts)), self.widths)

    def bits_of(self, hosts: Iterable[int]) -> int:
        chosen = np.zeros(len(self.hosts), bool)
        chosen[hosts if isinstance(hosts, np.ndarray) else list(hosts)] = True
        return pack(chosen[self.host_of])

    def hosts_in(self, runs: Iterable[Run]) -> list[int]:
        spans = (range(self.host_of[a], self.host_of[b - 1] + 1) for a, b in runs)
        return list(dict.fromkeys(host for hosts in spans for host in hosts))

    def per_host(self, bits: int) -> Ints:
        """How many of these processors each host has."""
        words = np.frombuffer(bits.to_bytes(8 * (self.size // 64 + 1), "little"), "<u8")
        in_word = np.bitwise_count(words)
        before = (np.cumsum(in_word, dtype=np.int64) - in_word)[self._word_of_first]
        before += np.bitwise_count(words[self._word_of_first] & self._below_first)
        counts: Ints = before[1:] - before[:-1]
        return counts


def pack(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def unpack(bits: int, size: int) -> NDArray[np.bool_]:
    data = np.frombuffer(bits.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(data, count=size, bitorder="little").view(np.bool_)
