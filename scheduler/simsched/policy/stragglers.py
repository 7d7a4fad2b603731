"""The hosts that a run found slow."""


class Flags:
    """Each host's first flag: when, and on what evidence."""

    def __init__(self) -> None:
        self.by_host: dict[int, tuple[float, str]] = {}

    def raise_on(self, host: int, time: float, evidence: str) -> None:
        self.by_host.setdefault(host, (time, evidence))
