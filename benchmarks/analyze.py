"""`regulars analyze` on Online Retail beside a script that does the same jobs, both as whole processes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ONLINE_RETAIL, seconds, show, side_by_side

HERE = Path(__file__).parent


def run(*command, **environment):
    subprocess.run(command, check=True, capture_output=True, env={**os.environ, **environment})


def with_regulars(**environment):
    with tempfile.TemporaryDirectory() as folder:
        run(sys.executable, "-m", "regulars", "analyze", ONLINE_RETAIL, "--shop", folder, **environment)


def with_peers(model):
    with tempfile.NamedTemporaryFile() as report:
        run(
            HERE.parent / ".venv-rectools/bin/python",
            HERE / "analyze_peer.py",
            ONLINE_RETAIL,
            report.name,
            model,
        )


times = side_by_side(
    {
        "Regulars": with_regulars,
        "the script, with RecTools' two-stage ranker": lambda: with_peers("two-stage"),
        "the script, with ALS alone": lambda: with_peers("als"),
    },
    runs=3,
)
with tempfile.TemporaryDirectory() as cache:
    times["Regulars, before anything is compiled"] = seconds(lambda: with_regulars(NUMBA_CACHE_DIR=cache))
show(
    "Whole processes",
    [
        {"job": job, "seconds": time, "Regulars' share": times["Regulars"] / time}
        for job, time in times.items()
    ],
    decimals=2,
)
