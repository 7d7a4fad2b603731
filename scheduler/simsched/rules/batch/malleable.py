"""Policies that share out the machine afresh at each pass, among jobs that can change size."""

from bisect import bisect_left
from heapq import heapify, heappop, heappush

from simsched import Draft, Events, Job, Preempt, Resize, Start, View

Sizes = dict[Job, int]  # in arrival order


class Sharing:
    """Each job gets its least size, in order of arrival. A subclass gives out what is left."""

    preempts_jobs = True
    resizes_jobs = True

    def give_out(self, view: View, sizes: Sizes, most: Sizes, spare: int) -> None:
        raise NotImplementedError

    def decide(self, view: View, events: Events) -> list[Preempt | Resize | Start]:
        if events.only_corrected:
            return []
        running = {each.job: len(each.processors) for each in view.running}
        jobs = sorted([*running, *view.queue], key=lambda job: job.index)
        least = {job: job.min_size for job in jobs}
        most = {job: job.max_size for job in jobs}
        for job, processors in view.suspended.items():
            least[job] = most[job] = len(processors)
        while True:
            sizes = self.share_out(view, least, most, len(view.free) + sum(running.values()))
            draft = view.draft()
            decisions, refused = try_out(draft, sizes, running)
            if refused is None:
                return decisions
            # It gets what the placement and the limits allow, and the others share the rest.
            most[refused] = largest_allowed(draft, refused, sizes[refused], running.get(refused, 0))
            least[refused] = max(least[refused], min(most[refused], running.get(refused, 0)))

    def share_out(self, view: View, least: Sizes, most: Sizes, spare: int) -> Sizes:
        sizes = {}
        for job, size in least.items():
            if size <= min(spare, most[job]):
                sizes[job] = size
                spare -= size
        self.give_out(view, sizes, most, spare)
        return sizes


class Equi(Sharing):
    """Each further processor goes to the job that has the fewest."""

    def give_out(self, view: View, sizes: Sizes, most: Sizes, spare: int) -> None:
        total = spare + sum(sizes.values())

        def filled_to(level: int) -> Sizes:
            return {job: min(max(level, size), most[job]) for job, size in sizes.items()}

        too_high = bisect_left(
            range(total + 1), True, key=lambda n: sum(filled_to(n).values()) > total
        )
        sizes.update(filled_to(too_high - 1))
        spare = total - sum(sizes.values())
        for job, size in sizes.items():
            if spare and size == too_high - 1 and size < most[job]:
                sizes[job] += 1
                spare -= 1


class Optimus(Sharing):
    """Each further processor goes where it saves most time (Peng et al., EuroSys'18)."""

    def give_out(self, view: View, sizes: Sizes, most: Sizes, spare: int) -> None:
        work = {job: view.remaining(job) * job.speedup(job.size) for job in sizes}

        def offer(job: Job) -> tuple[float, int, Job]:
            size = sizes[job]
            faster = 1 / job.speedup(size) - 1 / job.speedup(size + 1)
            saved = work[job] * faster if size < most[job] and faster > 0 else 0.0
            return -saved, job.index, job

        offers = [offer(job) for job in sizes]
        heapify(offers)
        while spare and offers and offers[0][0] < 0:
            job = heappop(offers)[2]
            sizes[job] += 1
            spare -= 1
            heappush(offers, offer(job))


def try_out(
    draft: Draft, sizes: Sizes, running: Sizes
) -> tuple[list[Preempt | Resize | Start], Job | None]:
    """The decisions that lead to these sizes, or else the first job that is refused its size."""
    decisions: list[Preempt | Resize | Start] = []
    decisions += [draft.preempt(job) for job in running if job not in sizes]
    shrinking_first = sorted(sizes, key=lambda job: sizes[job] > running.get(job, 0))
    for job in shrinking_first:
        if sizes[job] == running.get(job):
            continue
        decision = draft.resize(job, sizes[job]) if job in running else draft.start(job, sizes[job])
        if decision is None:
            return [], job
        decisions.append(decision)
    return decisions, None


def largest_allowed(draft: Draft, job: Job, refused: int, held: int) -> int:
    """A size that the draft allows, or else the one that the job has."""
    smaller = range(max(job.min_size, held + 1), refused)
    count = bisect_left(smaller, True, key=lambda size: not draft.allows(job, size))
    return smaller[count - 1] if count else held
