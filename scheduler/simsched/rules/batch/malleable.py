"""Policies that share out the machine afresh at each pass, among jobs that can change size."""

from bisect import bisect_left
from heapq import heapify, heappop, heappush

from simsched import Draft, Events, Job, Preempt, Resize, Start, View

Sizes = dict[Job, int]  # in arrival order
_ENDLESS = 1e12  # seconds; jobs with no estimate are taken to be this long, and so alike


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
        total = len(view.free) + sum(running.values())
        sizes = least_sizes(view, running, total)
        most = {job: sizes[job] if job in view.suspended else job.max_size for job in sizes}

        def with_more(count: int) -> Sizes:
            larger = dict(sizes)
            self.give_out(view, larger, most, count)
            return larger

        def is_refused(count: int) -> bool:
            return try_out(view.draft(), with_more(count), running)[1] is not None

        while True:
            spare = total - sum(sizes.values())
            decisions, refused = try_out(view.draft(), with_more(spare), running)
            if refused is None:
                return decisions
            # GPUs, memory, a limit or the placement runs out first. Find the processor at which
            # that happens. The job that it was for stops growing, and the others go on.
            count = 1 if is_refused(1) else bisect_left(range(spare), True, key=is_refused)
            too_much = with_more(count)
            sizes = with_more(count - 1)
            most |= {job: size for job, size in sizes.items() if too_much[job] > size}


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
        work = {job: min(view.remaining(job), _ENDLESS) * job.speedup(job.size) for job in sizes}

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


def least_sizes(view: View, running: Sizes, total: int) -> Sizes:
    """For each job that fits, in order of arrival."""
    jobs = sorted([*running, *view.queue], key=lambda job: job.index)
    least = {job: job.min_size for job in jobs}
    least |= {job: len(processors) for job, processors in view.suspended.items()}
    while True:
        sizes = {}
        spare = total
        for job, size in least.items():
            if size <= spare:
                sizes[job] = size
                spare -= size
        _, refused = try_out(view.draft(), sizes, running)
        if refused is None:
            return sizes
        if refused in running:  # it cannot shrink where it is
            least[refused] = running[refused]
        else:
            del least[refused]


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
