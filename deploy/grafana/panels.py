"""The kinds of panel that the dashboard uses. Queries are given as {legend: PromQL}."""

import re

from grafana_foundation_sdk.builders import bargauge, common, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

PROMETHEUS = model.DataSourceRef(type_val="prometheus", uid="prometheus")
SHARE = "percentunit"


def graph(title, description, unit, queries, width=8):
    panel = (
        _describe(timeseries.Panel(), title, description, unit, width, height=8)
        .targets([query.range() for query in _queries(queries)])
        .min(0)
        .line_width(2)
        .fill_opacity(5)
        .show_points(options.VisibilityMode.NEVER)
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(options.LegendDisplayMode.LIST)
            .placement(options.LegendPlacement.BOTTOM)
        )
        .tooltip(
            common.VizTooltipOptions()
            .mode(options.TooltipDisplayMode.MULTI)
            .sort(options.SortOrder.DESCENDING)
        )
    )
    return panel.axis_soft_max(1) if unit == SHARE else panel


def figure(title, description, unit, queries, width, colours, words=None):
    """`colours` maps the value at which each begins (None: the lowest); `words` replace values."""
    panel = (
        _describe(stat.Panel(), title, description, unit, width, height=4)
        .targets([query.instant() for query in _queries(queries)])
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .color_mode(options.BigValueColorMode.VALUE)
        .color_scheme(FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(
            ThresholdsConfig()
            .mode(model.ThresholdsMode.ABSOLUTE)
            .steps([model.Threshold(value=start, color=name) for start, name in colours.items()])
        )
    )
    if words:
        texts = {str(value): model.ValueMappingResult(text=text) for value, text in words.items()}
        panel.mappings([model.ValueMap(options=texts)])
    return panel


def bars(title, description, unit, queries, width=8, whole=True):
    """Shares are drawn against 100%, unless `whole` is false."""
    [legend] = queries
    panel = (
        _describe(bargauge.Panel(), title, description, unit, width, height=8)
        .targets([query.instant() for query in _queries(queries)])
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
        .color_scheme(FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("blue"))
        # Grafana hides the name of a lone bar, unless the panel has a display name.
        .display_name(re.sub(r"{{(\w+)}}", r"${__field.labels.\1}", legend))
        .min(0)
    )
    return panel.max(1) if unit == SHARE and whole else panel


def _describe(panel, title, description, unit, width, height):
    return (
        panel.title(title)
        .description(description)
        .unit(unit)
        .span(width)
        .height(height)
        .datasource(PROMETHEUS)
    )


def _queries(queries):
    return [
        prometheus.Dataquery().ref_id(chr(ord("A") + index)).legend_format(legend).expr(expression)
        for index, (legend, expression) in enumerate(queries.items())
    ]
