"""What a contest shows, in words."""

from typing import Protocol

from simsched.base.errors import listing
from simsched.base.readable import Unit
from simsched.base.units import confidence_level, percent, rounded
from simsched.study.statistics import Contest
from simsched.study.undone import Undone

_MOST_EXPLAINED = 3


class Comparison(Protocol):
    """The variants on one instance, or on many."""

    @property
    def ranked(self) -> list[str]: ...

    @property
    def undone(self) -> Undone: ...

    def looks_better(self, name: str, other: str) -> bool: ...


def against_baseline(contest: Contest, name: str) -> str:
    """The word in ranking.csv."""
    baseline = contest.baseline
    if name not in contest.samples or baseline not in contest.samples:
        return "no result"
    if name == baseline:
        return "baseline" if baseline else "not compared"
    if contest.identical(name, baseline):
        return "identical"
    if word := word_on_undone_work(contest, name, baseline):
        return word
    difference = contest.difference(name, baseline)
    if contest.pairs < 2 or contest.nothing_varies:
        return "one case only"
    if not difference.excludes_zero:
        return "no clear difference"
    return "higher" if difference.mean > 0 else "lower"


def verdict(contest: Contest, metric: str, unit: Unit, replicates: str) -> list[str]:
    """`replicates` is "seeds" or "windows"."""
    if not contest.samples:
        return [f"No {replicates} gave a {metric} for every variant, so nothing is compared."]
    if len(contest.ranked) == 1:
        return [f"Only {contest.ranked[0]} has a {metric} here, so nothing is compared."]
    contenders, why = without_the_flattered(contest, metric)
    if len(contenders) < 2:
        return why
    return why + _verdict_among(contenders, contest, metric, unit, replicates)


def word_on_undone_work(comparison: Comparison, name: str, baseline: str) -> str:
    """Empty unless the better figure of the two comes with more work undone."""
    if is_flattered(comparison, name, baseline):
        return "more work undone"
    return "less work undone" if is_flattered(comparison, baseline, name) else ""


def is_flattered(comparison: Comparison, name: str, other: str) -> bool:
    return comparison.undone.leaves_more(name, other) and comparison.looks_better(name, other)


def without_the_flattered(comparison: Comparison, metric: str) -> tuple[list[str], list[str]]:
    """The variants that are left to compare, from the best, and sentences on the others."""
    ranked, undone = comparison.ranked, comparison.undone
    can_win = undone.can_win(ranked)
    if can_win:
        barred = [
            name
            for name in ranked
            if name not in can_win and comparison.looks_better(name, can_win[0])
        ]
    else:
        barred = ranked
    why = []
    for name in barred[:_MOST_EXPLAINED]:
        rival = next(other for other in ranked if undone.leaves_more(name, other))
        why.append(f"{name} cannot win on {metric}: it {undone.contrast(name, rival)}.")
    if len(barred) > _MOST_EXPLAINED:
        why.append(f"The same holds for {listing(barred[_MOST_EXPLAINED:], 8)}.")
    contenders = [name for name in ranked if name not in barred]
    if len(contenders) < 2:
        return contenders, ["No winner.", *why]
    return contenders, [*why, "The others are compared."] if why else []


def _verdict_among(
    contenders: list[str], contest: Contest, metric: str, unit: Unit, replicates: str
) -> list[str]:
    best, *rest = contenders
    if all(contest.identical(best, other) for other in rest):
        who = everyone(contenders, contest)
        return [f"No difference: {who} gave the same {metric} in every run."]
    extreme = "highest" if contest.more_is_better else "lowest"
    if contest.pairs < 2 or contest.nothing_varies:
        tied = [best, *(other for other in rest if contest.identical(best, other))]
        why = "There is one run" if contest.pairs < 2 else "The runs are all the same"
        return [
            f"{why} for each variant, so there are no statistics. In this one case the {extreme} "
            f"{metric} is {unit.text(contest.samples[best][0])}, with {listing(tied, 8)}.",
        ]

    slight = [o for o in rest if not contest.identical(best, o) and contest.is_negligible(best, o)]
    unclear = [o for o in rest if o not in slight and not contest.difference(best, o).excludes_zero]
    over = f"over {contest.pairs} {replicates}"
    doubts = why_no_winner(unclear, slight, contest.negligible)
    claim, field = f"{best} has the {extreme} {metric}", whom_it_leads(contenders, contest)
    lines = [who_leads(claim, "on average", field, over, doubts)]
    baseline = contest.baseline
    if baseline in contenders:
        name, other = (best, baseline) if best != baseline else (best, rest[0])
        lines.append(margin(contest, name, other, unit))
    return lines


def everyone(contenders: list[str], comparison: Comparison) -> str:
    return "all variants" if contenders == comparison.ranked else listing(contenders, 8)


def whom_it_leads(contenders: list[str], comparison: Comparison) -> str:
    return "of all" if contenders == comparison.ranked else "of those"


def who_leads(claim: str, measure: str, field: str, over: str, doubts: str) -> str:
    if doubts:
        return f"No single winner {over}: {claim} {measure}, but {doubts}."
    return f"{claim} {field}, {over}."


def why_no_winner(unclear: list[str], slight: list[str], negligible: float) -> str:
    reasons = []
    if unclear:
        reasons.append(f"there is no clear difference from {listing(unclear, 8)}")
    if slight:
        reasons.append(
            f"its difference from {listing(slight, 8)} is negligible, under {percent(negligible)}"
        )
    return ", and ".join(reasons)


def margin(contest: Contest, name: str, other: str, unit: Unit) -> str:
    if contest.identical(name, other):
        return f"It and {other} gave the same in every run."
    difference, base = contest.difference(name, other), contest.samples[other].mean()
    level = confidence_level(1 - contest.risk)
    if not difference.excludes_zero or contest.is_negligible(name, other):
        bounds = f"{rounded(difference.low / unit.size)} to {unit.text(difference.high)}"
        return f"Its difference from {other} has a {level} interval of {bounds}."
    low, high = sorted(map(abs, difference[1:]))
    share = f", or {percent(abs(difference.mean / base))}" if base else ""
    way = "higher" if difference.mean > 0 else "lower"
    return (
        f"It is {way} than with {other} by {unit.text(abs(difference.mean))}{share} "
        f"({level} interval: {rounded(low / unit.size)} to {unit.text(high)})."
    )
