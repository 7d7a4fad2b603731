"""Which charts a study gets. The one that best answers its question comes first."""

import numpy as np

from simsched.report.chart import Chart
from simsched.report.study import instances, panels, parameters, tradeoff
from simsched.report.study.names import Names
from simsched.results.result import ResultData
from simsched.results.study_view import has_overall


def study_charts(result: ResultData) -> list[Chart]:
    names = Names(result)
    ranking = panels.named_ranking(names)
    if not len(ranking["mean"]):
        return []
    charts = parameters.trial_charts(names) if "trials" in result.tables else []
    charts += tradeoff.tradeoff_charts(names)
    charts += parameters.parameter_charts(names)
    fits = panels.fit_in_panels(ranking)
    if has_overall(result):
        charts += instances.overall_charts(names, ranking)
    has_map = names.compared and len(set(ranking["group"])) > 1
    has_map = has_map and not np.isnan(ranking["ratio_to_best"]).all()
    if has_map and (has_overall(result) or not fits):
        charts.append(instances.heat_map(names, ranking))
    if fits or not has_overall(result):
        charts += panels.trend_charts(names, ranking) + panels.panel_charts(names, ranking)
    return charts
