"""The report as one HTML file that asks nothing of the network."""

from regulars.report.contents import Contents
from regulars.report.environment import plotly_script
from regulars.report.sections import Sections


def render_report(contents: Contents) -> str:
    return str(Sections(contents)("page", plotly_script=plotly_script()))
