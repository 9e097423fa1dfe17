"""Runs work on Spark: one task for each shard.

Order lines never reach the driver, apart from each file's first rows and those that were posted. The driver
does hold what grows with the customers (scores, segments, listings, the report) or with the products (trends,
itemsets, the model), and the tables beside the orders while they are imported.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib.metadata import version
from typing import Any

from regulars.engine.running import Engine, Result
from regulars.errors import RegularsError
from regulars.messages import Option

# Results come back in waves, so that the driver holds few at a time.
_TASKS_PER_CORE, _SMALLEST_WAVE = 2, 16


class SparkEngine(Engine):
    def __init__(self, session: Any = None, master: str | None = None) -> None:
        """With neither, Spark's own configuration decides, as under `spark-submit`."""
        self._given, self._master = session, master

    @cached_property
    def session(self) -> Any:
        """Started when it is first needed."""
        if self._given is not None:
            if not hasattr(self._given, "sparkContext"):
                raise RegularsError("Give a classic Spark session. Spark Connect cannot run these tasks.")
            return self._given
        try:
            from py4j.protocol import Py4JError
            from pyspark.errors import PySparkException
            from pyspark.sql import SparkSession
        except ImportError:
            raise RegularsError(
                'Spark is not installed. In the checkout, run: pip install ".[spark]"'
            ) from None
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # Spark's own default lacks Regulars
        builder = SparkSession.builder.appName("regulars").config("spark.ui.showConsoleProgress", "false")
        is_configured = {"SPARK_HOME", "SPARK_CONF_DIR", "PYSPARK_GATEWAY_PORT"} & os.environ.keys()
        if self._master.startswith("local") if self._master else not is_configured:
            # Spark asks for no password, and on one machine no other needs to reach it.
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        try:
            return (builder.master(self._master) if self._master else builder).getOrCreate()
        except (Py4JError, PySparkException) as error:
            if "stopped SparkContext" in str(error):  # all that Spark says once it has given up on a master
                raise RegularsError(
                    "Spark's master does not answer. Start it, or check ", Option("master"), "."
                ) from None
            raise RegularsError(
                "Spark did not start. Check ",
                Option("master"),
                f", and that Java 17 is installed. {_cause(error)}",
            ) from None

    def run(self, work: Callable[[int], Result], count: int) -> Iterator[Result]:
        from py4j.protocol import Py4JError

        context, own_version = self.session.sparkContext, version("regulars")

        def task(number: int) -> Result | RegularsError:
            """A user's mistake is an answer, and no reason for Spark to try again."""
            if version("regulars") != own_version:
                return RegularsError(
                    f"A Spark worker has Regulars {version('regulars')}, and the driver {own_version}."
                )
            try:
                return work(number)
            except RegularsError as error:
                return error

        first = 0
        while first < count:
            numbers = range(
                first, min(count, first + max(_SMALLEST_WAVE, _TASKS_PER_CORE * context.defaultParallelism))
            )
            try:
                results = context.parallelize(list(numbers), len(numbers)).map(task).collect()
            except Py4JError as error:
                raise RegularsError(
                    "Spark could not finish, and the shop is as it was. Every worker needs this version of "
                    f"Regulars, and the shop's files under the same path. {_cause(error)}"
                ) from error
            for result in results:
                if isinstance(result, RegularsError):
                    raise result
                yield result
            first = numbers.stop


def _cause(error: Exception) -> str:
    """The last thing that Python or Java said, without the stack."""
    said = [line for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    telling = [line for line in said if "Error" in line.partition(":")[0]] or said[1:2] or said
    return f"Spark said: {telling[-1][:500]}" if telling else ""
