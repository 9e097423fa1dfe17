"""The report as one HTML file that asks nothing of the network."""

from pathlib import Path

from regulars.errors import RegularsError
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
    replace_file(path, render_report(contents).encode())
    listed = {entry.path.name for entry in snapshot.folder.imports()}
    if path == snapshot.folder.report_path and not listed.issuperset(snapshot.info.history.imports):
        snapshot.folder.delete_report()
        raise RegularsError("An import was taken back or changed while the report was written. Try again.")


def render_report(contents: Contents) -> str:
    return str(Sections(contents)("page", plotly_script=plotly_script()))
