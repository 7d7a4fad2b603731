"""The master's messages. It takes them one at a time, and each crosses the network with 0 bytes."""

from collections import deque
from collections.abc import Callable

from simsched.core.orders import Transfer
from simsched.core.simulation import Simulation
from simsched.platform.model import Host

Action = Callable[[], None]


class Mailbox:
    def __init__(self, state: Simulation) -> None:
        self.is_in_use = False  # while a message crosses the network, the master waits
        self._state = state
        # A worker, and what to do on hearing it. None stands for the master's notes to itself.
        self.waiting: deque[tuple[int | None, Action]] = deque()

    def send(self, source: Host, target: Host, then: Action) -> None:
        def arrived(time: float) -> None:
            self.is_in_use = False
            then()

        if source is target:
            then()
        else:
            self.is_in_use = True
            self._state.give(Transfer(target, [(source, 0)]), arrived)
