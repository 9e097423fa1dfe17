"""Plotly figures as plain dicts, which any page can draw and which need no import of Plotly."""

from collections import defaultdict
from html import escape
from itertools import cycle
from textwrap import wrap
from typing import Any

import polars as pl

from regulars.customers.rfmq import rfmq_sample
from regulars.customers.segmentation import Segmentation
from regulars.reference.money_text import Money
from regulars.report.formatting import period_start

Figure = dict[str, Any]

_TEAL, _AMBER, _GREY = "#14746f", "#e09f3e", "#a9b4b8"
_MAX_TICKS = 6
_MAX_POINTS = 1_500
_FONT = {"family": "system-ui, sans-serif", "size": 12, "color": "#56666b"}
_SEGMENT_COLOURS = (
    "20,116,111",
    "224,159,62",
    "61,110,180",
    "180,70,31",
    "125,90,166",
    "106,153,78",
    "200,100,140",
    "120,100,80",
)
_NO_SEGMENT_COLOUR = "169,180,184"


def segment_colours(segmentation: Segmentation) -> dict[str, str]:
    """Each segment's red, green and blue, wherever it is shown."""
    return dict(zip((segment.name for segment in segmentation.segments), cycle(_SEGMENT_COLOURS)))


def revenue_chart(months: pl.DataFrame, money: Money) -> Figure:
    return _monthly(months, [_bars(months, "net_revenue", "Net revenue")], _money_axis(money))


def orders_chart(months: pl.DataFrame) -> Figure:
    return _monthly(months, [_bars(months, "orders", "Orders")], _count_axis(months["orders"]))


def order_value_chart(months: pl.DataFrame, money: Money) -> Figure:
    return _monthly(months, [_line(months, "order_value", "Order value")], _money_axis(money))


def return_rate_chart(months: pl.DataFrame) -> Figure:
    axis = {"tickformat": ".1~%", "hoverformat": ".1%"}
    return _monthly(months, [_line(months, "return_rate", "Return rate")], axis)


def buyer_revenue_chart(months: pl.DataFrame, money: Money) -> Figure:
    kinds = [
        ("returning_revenue", "Returning", _TEAL),
        ("new_revenue", "New", _AMBER),
        ("guest_revenue", "Guests", _GREY),
    ]
    traces = [_bars(months, *kind) for kind in kinds if (months[kind[0]] != 0).any()]
    return _monthly(months, traces, _money_axis(money), showlegend=True)


def buyer_count_chart(months: pl.DataFrame) -> Figure:
    traces = [
        _bars(months, "returning_customers", "Returning"),
        _bars(months, "new_customers", "New", _AMBER),
    ]
    return _monthly(months, traces, _count_axis(months["customers"]), showlegend=True)


def k_selection_chart(trials: pl.DataFrame, measure: str) -> Figure:
    """`sse` or `silhouette` for each k, with the chosen k marked."""
    trace = {
        "name": measure,
        "mode": "lines+markers",
        "x": trials["k"].to_list(),
        "y": trials[measure].to_list(),
        "line": {"color": _TEAL},
        "marker": {
            "color": [_AMBER if chosen else _TEAL for chosen in trials["chosen"]],
            "size": [14 if chosen else 7 for chosen in trials["chosen"]],
        },
    }
    return _figure([trace], {"tickvals": trace["x"], "title": {"text": "Segments (k)"}}, {})


def segment_scatter(segmentation: Segmentation, money: Money | None) -> Figure:
    """Recency against spend or, without prices, orders. Spend is rounded, since reports travel."""
    size = pl.col("monetary").round_sig_figs(2) if money else pl.col("frequency")
    customers = (
        rfmq_sample(segmentation.customers, _MAX_POINTS)
        .select("segment", "recency", size=size)
        .filter(pl.col("size") > 0)
    )
    traces = [
        {
            "name": escape(name, quote=False),
            "mode": "markers",
            "x": members["recency"].to_list(),
            "y": members["size"].to_list(),
            "marker": {"color": f"rgb({colour})", "size": 5, "opacity": 0.75},
            "hoverinfo": "skip",
        }
        for name, colour in segment_colours(segmentation).items()
        if (members := customers.filter(segment=name)).height
    ]
    yaxis = {
        "type": "log",
        "title": {"text": "Spent" if money else "Orders"},
        "dtick": 1,
        "tickformat": ",~r",
        **(_money_axis(money) if money else {}),
    }
    return _figure(traces, {"title": {"text": "Days since the last order"}}, yaxis, showlegend=True)


def calibration_chart(bins: list[dict[str, Any]]) -> Figure:
    forecast, actual, customers = (
        [row[name] for row in bins] for name in ("forecast", "actual", "customers")
    )
    top = min(1.1 * max(*forecast, *actual), 1)
    diagonal = {
        "x": [0, top],
        "y": [0, top],
        "mode": "lines",
        "line": {"color": _GREY, "dash": "dot"},
        "hoverinfo": "skip",
    }
    groups = {
        "x": forecast,
        "y": actual,
        "customdata": customers,
        "mode": "markers",
        "marker": {"color": _TEAL, "size": 9},
        "cliponaxis": False,
        "hovertemplate": "%{y:.1%} of %{customdata:,} ordered<extra></extra>",
    }
    axis = {"range": [0, top], "tickformat": ".1~%"}
    return _figure(
        [diagonal, groups],
        {**axis, "title": {"text": "Forecast chance"}},
        {**axis, "title": {"text": "Ordered"}},
    )


def flow_chart(movement: pl.DataFrame, segmentation: Segmentation) -> Figure:
    """A Sankey diagram, in which what is none of today's segments is grey."""
    sources, targets = (
        movement[side].unique(maintain_order=True).to_list() for side in ("from_segment", "to_segment")
    )
    colours = defaultdict(lambda: _NO_SEGMENT_COLOUR, segment_colours(segmentation))
    names = [*sources, *targets]
    node = {
        "label": ["<br>".join(escape(line, quote=False) for line in wrap(name, 22)) for name in names],
        "color": [f"rgb({colours[name]})" for name in names],
        "line": {"width": 0},
        "thickness": 12,
        "pad": 16,
        "hovertemplate": "%{label}<extra>%{value}</extra>",
    }
    link = {
        "source": [sources.index(name) for name in movement["from_segment"]],
        "target": [len(sources) + targets.index(name) for name in movement["to_segment"]],
        "value": movement["customers"].to_list(),
        "color": [f"rgba({colours[name]},0.25)" for name in movement["from_segment"]],
        "hovertemplate": "%{source.label} → %{target.label}<extra>%{value}</extra>",
    }
    trace = {"type": "sankey", "arrangement": "fixed", "valueformat": ",d", "node": node, "link": link}
    layout = {"font": {**_FONT, "color": "#16262b"}, "margin": {"l": 2, "r": 2, "t": 12, "b": 12}}
    return {"data": [trace], "layout": layout}


def _bars(months: pl.DataFrame, column: str, name: str, colour: str = _TEAL) -> dict[str, Any]:
    marker = {"color": colour, "opacity": [0.4 if partial else 1 for partial in months["partial"]]}
    return {"type": "bar", "name": name, "y": months[column].to_list(), "marker": marker}


def _line(months: pl.DataFrame, column: str, name: str) -> dict[str, Any]:
    marker = {
        "color": ["#fff" if partial else _TEAL for partial in months["partial"]],
        "size": [8 if partial else 5 if months.height <= 36 else 1 for partial in months["partial"]],
        "line": {"color": _TEAL, "width": 1.5},
        "opacity": 1,
    }
    style = {"mode": "lines+markers", "line": {"color": _TEAL}, "marker": marker, "cliponaxis": False}
    return {"name": name, "y": months[column].to_list(), **style}


def _money_axis(money: Money) -> dict[str, Any]:
    # Plotly reads some HTML in its labels.
    return {"tickprefix": escape(money.sign, quote=False), "hoverformat": ",.2f"}


def _count_axis(counts: pl.Series) -> dict[str, Any]:
    return {"tickformat": ",d", **({"dtick": 1} if (counts <= 5).all() else {})}


def _monthly(
    months: pl.DataFrame, traces: list[dict[str, Any]], yaxis: dict[str, Any], *, showlegend: bool = False
) -> Figure:
    names = [period_start(start) for start in months.to_series()]
    labels = [f"{n} (partial)" if partial else n for n, partial in zip(names, months["partial"], strict=True)]
    step = next(
        (s for s in (1, 2, 3, 6) if len(names) <= s * _MAX_TICKS), -(-len(names) // (12 * _MAX_TICKS)) * 12
    )
    margin = 0.5 + max(0, _MAX_TICKS - len(names)) / 2  # or a lone month would fill the chart
    xaxis = {
        "type": "category",
        "range": [-margin, len(names) - 1 + margin],
        "tickvals": labels[::step],
        "ticktext": ["<br>".join(name.rsplit(" ", 1)) for name in names[::step]],
        "tickangle": 0,
    }
    dated = [{**trace, "x": labels} for trace in traces]
    return _figure(dated, xaxis, {"rangemode": "tozero", **yaxis}, showlegend=showlegend)


def _figure(
    traces: list[dict[str, Any]], xaxis: dict[str, Any], yaxis: dict[str, Any], *, showlegend: bool = False
) -> Figure:
    # A chart that zooms would trap a finger that means to scroll.
    axis = {"fixedrange": True, "automargin": True, "zerolinecolor": "#c9d1d3"}
    layout = {
        "font": _FONT,
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "xaxis": {**axis, "showgrid": False, "ticks": "outside", "tickcolor": "#c9d1d3", **xaxis},
        "yaxis": {**axis, "gridcolor": "#edf0f0", "ticklabelstandoff": 6, "nticks": 6, **yaxis},
        "barmode": "relative",
        "bargap": 0.25,
        "dragmode": False,
        "hovermode": "x",
        "showlegend": showlegend,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    }
    return {"data": traces, "layout": layout}
