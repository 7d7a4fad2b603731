"""Run the jobs that rank highest, and preempt the others."""

import math

from simsched import Events, Job, Preempt, ProcessorSet, Start, View


class Preemptive:
    preempts_jobs = True

    def __init__(self, block: bool = False) -> None:
        """With `block`, no job runs ahead of one that does not fit."""
        self.block = block

    def decide(self, view: View, events: Events) -> list[Preempt | Start]:
        if events.only_corrected or view.smallest_size == math.inf:
            return []
        running = {each.job: each.processors for each in view.running}
        ranked = view.ranked()
        while True:
            chosen = self.choose(view, ranked, running)
            decisions, refused = try_out(view, chosen, running)
            if refused is None:
                return decisions
            ranked.remove(refused)

    def choose(self, view: View, ranked: list[Job], running: dict[Job, ProcessorSet]) -> list[Job]:
        """Each job that fits in the processors and the GPUs that those before it leave."""
        left = len(view.free) + sum(map(len, running.values()))
        gpus_left = view.hosts.gpus.sum() if any(job.gpus for job in running) else math.inf
        # A suspended job needs its own processors, which a running job may have taken.
        suspended = view.suspended
        places = {**running, **suspended} if suspended else {}
        taken = ProcessorSet()
        chosen = []
        for job in ranked:
            if job in places and not places[job].isdisjoint(taken):
                continue
            if job.size <= left and job.gpus <= gpus_left:
                chosen.append(job)
                left -= job.size
                gpus_left -= job.gpus
                if job in places:
                    taken |= places[job]
            elif self.block or not left:
                break
        return chosen


def try_out(
    view: View, chosen: list[Job], running: dict[Job, ProcessorSet]
) -> tuple[list[Preempt | Start], Job | None]:
    """The decisions that run the chosen jobs, or else the first job that is refused a place."""
    waiting = [job for job in chosen if job not in running]
    if not waiting and len(chosen) == len(running):
        return [], None
    draft = view.draft()
    staying = set(chosen)
    decisions: list[Preempt | Start] = [draft.preempt(job) for job in running if job not in staying]
    suspended = view.suspended
    for job in sorted(waiting, key=lambda job: job not in suspended):
        if (start := draft.start(job)) is None:
            return [], job
        decisions.append(start)
    return decisions, None
