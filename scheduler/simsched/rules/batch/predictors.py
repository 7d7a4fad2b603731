"""Predicting how long a job will run."""

from collections import defaultdict, deque

from simsched import Job


class LastTwo:
    """The mean of the user's last two run times, after Tsafrir et al."""

    def __init__(self) -> None:
        self.run_times: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=2))

    def predict(self, job: Job) -> float:
        last = self.run_times[job.user]
        return (sum(last) + 1e-6) // 2 if len(last) == 2 else job.requested

    def observe(self, job: Job, run_time: float) -> None:
        self.run_times[job.user].append(run_time)
