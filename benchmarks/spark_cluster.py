"""A real standalone Spark cluster on loopback, and how two shops are compared. The tests use both too."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from polars.testing import assert_frame_equal

HERE = "127.0.0.1"
_QUICK_JAVA = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)


class Cluster:
    def __init__(self, folder):
        import pyspark

        with socket.create_server((HERE, 0)) as probe:
            port = probe.getsockname()[1]
        self.url, self._folder = f"spark://{HERE}:{port}", folder
        self._launcher = Path(pyspark.__file__).with_name("bin") / "spark-class"
        self._processes = [self._start("master.Master", "--port", port)]
        while self._processes[0].poll() is None:
            with suppress(OSError), socket.create_connection((HERE, port)):
                break
            time.sleep(0.1)
        for name in ("first", "second"):
            options = ("--cores", 1, "--memory", "1g", "--work-dir", folder / name)
            self._processes.append(self._start("worker.Worker", *options, self.url))

    def session(self):
        from pyspark.sql import SparkSession

        os.environ.update(SPARK_LOCAL_IP=HERE, PYSPARK_PYTHON=sys.executable)
        options = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.host": HERE,
            "spark.driver.extraJavaOptions": _QUICK_JAVA,
            "spark.executor.extraJavaOptions": _QUICK_JAVA,
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.sql.warehouse.dir": str(self._folder / "warehouse"),
        }
        return SparkSession.builder.master(self.url).config(map=options).getOrCreate()

    def kill_a_worker(self):
        _kill(self._processes.pop())

    def stop(self):
        for process in self._processes:
            _kill(process)

    def _start(self, role, *arguments):
        environment = {
            **os.environ,
            "SPARK_HOME": str(self._launcher.parents[1]),
            "SPARK_LOCAL_IP": HERE,
            "SPARK_DAEMON_JAVA_OPTS": f"{_QUICK_JAVA} -Dspark.master.rest.enabled=false",
            "SPARK_LOCAL_DIRS": str(self._folder),
        }
        command = [
            self._launcher,
            f"org.apache.spark.deploy.{role}",
            "--host",
            HERE,
            "--webui-port",
            0,
            *arguments,
        ]
        with (self._folder / "cluster.log").open("a") as log:
            return subprocess.Popen(
                list(map(str, command)), env=environment, stdout=log, stderr=log, start_new_session=True
            )


def _kill(process):
    """With its executor, as when a machine fails."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def running_cluster(folder):
    cluster = Cluster(folder)
    try:
        with cluster.session() as session:
            yield cluster, session
    finally:
        cluster.stop()


def build_losing_a_worker(shop, cluster):
    """Kills one as soon as the first shard's sales are written. Says whether that was before the build ended."""
    known, finished, killed = set(shop.path.glob("builds/*")), threading.Event(), threading.Event()

    def watch():
        while not finished.wait(0.01):
            if any(
                path.parents[1] not in known for path in shop.path.glob("builds/*/history/sales-0.parquet")
            ):
                cluster.kill_a_worker()
                return killed.set()
        return None

    threading.Thread(target=watch).start()
    try:
        shop.build()
        return killed.is_set()
    finally:
        finished.set()


def assert_same_results(one, other):
    """Counts, ids and segments are equal, and scores equal to rounding."""
    for results in (
        lambda shop: shop.accounts()[0].table().drop("file"),
        lambda shop: shop.customers(),
        lambda shop: shop.segments(),
        lambda shop: shop.sales("product"),
        lambda shop: shop.rules(),
        lambda shop: shop.recommend(all=True),
        lambda shop: shop.due(within=60),
    ):
        assert_frame_equal(results(one), results(other), abs_tol=1e-5)
