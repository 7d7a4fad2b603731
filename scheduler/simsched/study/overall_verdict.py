"""What many instances show together, in words."""

import math
from collections.abc import Iterator

from simsched.base.errors import listing
from simsched.base.units import percent
from simsched.study.overall import Overall
from simsched.study.statistics import RISK
from simsched.study.undone import TOLERANCE
from simsched.study.verdict import (
    everyone,
    who_leads,
    whom_it_leads,
    why_no_winner,
    without_the_flattered,
    word_on_undone_work,
)


def overall_against_baseline(overall: Overall, name: str, baseline: str) -> str:
    """The word in overall.csv."""
    if name not in overall.variants or baseline not in overall.variants:
        return "no result"
    if name == baseline:
        return "baseline"
    if overall.identical(name, baseline):
        return "identical"
    if word := word_on_undone_work(overall, name, baseline):
        return word
    if not overall.is_clear(name, baseline):
        return "no clear difference"
    if overall.is_negligible(name, baseline):
        return "negligible"
    return "lower" if overall.is_lower(name, baseline) else "higher"


def overall_verdict(overall: Overall, metric: str, baseline: str) -> list[str]:
    if len(overall.ranked) == 1:
        return [f"Only {overall.ranked[0]} has a {metric}, so nothing is compared."]
    contenders, why = without_the_flattered(overall, metric)
    if len(contenders) < 2:
        return why
    return why + _verdict_among(contenders, overall, metric, baseline)


def _verdict_among(
    contenders: list[str], overall: Overall, metric: str, baseline: str
) -> list[str]:
    over = f"over {len(overall.instances)} instances"
    best, *rest = contenders
    if all(overall.identical(best, other) for other in rest):
        who = everyone(contenders, overall)
        return [f"No difference {over}: {who} gave the same {metric} on each."]
    extreme = "highest" if overall.more_is_better else "lowest"
    unclear = [other for other in rest if not overall.is_clear(best, other)]
    slight = [o for o in rest if o not in unclear and overall.is_negligible(best, o)]
    doubts = why_no_winner(unclear, slight, overall.negligible)
    claim, field = f"{best} has the {extreme} {metric}", whom_it_leads(contenders, overall)
    lines = [who_leads(claim, "overall", field, over, doubts)]
    if baseline in contenders:
        lines.append(overall_margin(overall, best, rest[0] if best == baseline else baseline))
    return [*lines, *_decided_by_one(overall)]


def overall_margin(overall: Overall, name: str, other: str) -> str:
    if overall.identical(name, other):
        return f"It and {other} gave the same on every instance."
    better, worse = overall.times_better(name, other), overall.times_better(other, name)
    tally = f"{name} is better than {other} on {better} of them, and worse on {worse}."
    if not overall.is_clear(name, other) or not overall.has_ratios.all():
        return tally
    ratio = overall.ratio(name, other)
    way, sign = ("higher", 1) if ratio.mean > 1 else ("lower", -1)
    low, high = sorted(sign * (end - 1) for end in ratio[1:])
    return (
        f"{tally} In the geometric mean it is {way} by {percent(abs(ratio.mean - 1))} "
        f"({percent(1 - RISK)} interval: {percent(low)} to {percent(high)})."
    )


def _decided_by_one(overall: Overall) -> Iterator[str]:
    best, deciding = overall.ranked[0], overall.deciding_instances()
    if len(deciding) == 1:
        ((instance, other),) = deciding.items()
        yield f"One instance decides the order: without {instance}, {best} would not lead {other}."
    elif deciding:
        others = listing(dict.fromkeys(deciding.values()))
        yield (
            f"One instance can decide the order: without any one of {len(deciding)}, such as "
            f"{next(iter(deciding))}, {best} would not lead {others}."
        )


def overall_warnings(overall: Overall, all_instances: int, metric: str) -> Iterator[str]:
    count = len(overall.instances)
    if count < all_instances:
        yield (
            f"Only the {count} of {all_instances} instances on which every variant has a {metric} "
            "count overall."
        )
    if count < overall.fewest_instances:
        pairs = math.comb(len(overall.variants), 2)
        yield (
            f"{count} instances are too few for an overall difference to be clear, and make the "
            f"overall intervals too narrow. Use at least {overall.fewest_instances}"
            f"{', or compare fewer variants' if pairs > 1 else ''}. If you want no overall "
            "verdict, name the axes of the instances in within."
        )
    if flattering := overall.instances_with_flattery:
        yield (
            f"On {flattering} of the instances, a variant has a better {metric} than another but "
            f"leaves over {percent(TOLERANCE)} more of the work undone. There it counts as just "
            "behind that one."
        )
    if without := int((~overall.has_ratios).sum()):
        yield (
            f"A variant's {metric} is 0 on {without} of the instances, which ratio_to_best must "
            "leave out. So the order goes by mean_rank."
        )
