"""The report as one HTML file that asks nothing of the network."""

from functools import partial
from pathlib import Path

from regulars.pipeline.snapshot import Snapshot
from regulars.report.contents import Contents
from regulars.report.environment import plotly_script
from regulars.report.sections import Sections
from regulars.store.writing import replace_file
from regulars.threads import run_together


def write_report(snapshot: Snapshot, path: Path) -> None:
    contents = Contents(snapshot)
    run_together(
        lambda: contents.backtest,
        lambda: (contents.bundles, contents.movement, contents.trials, contents.samples, contents.months),
        at_once=snapshot.info.history.shards == 1,
    )
    guard = partial(snapshot.folder.manifest.unchanging, snapshot.entry)
    replace_file(path, render_report(contents).encode(), guard)


def render_report(contents: Contents) -> str:
    return str(Sections(contents)("page", plotly_script=plotly_script()))
