"""The engine that a user names."""

from typing import Any

from regulars.engine.running import Engine
from regulars.errors import RegularsError, require_choice


def choose_engine(engine: Any, master: str | None) -> Engine:
    """`engine` is a name, or a Spark session."""
    if isinstance(engine, str):
        require_choice("engine", engine, ("local", "spark"))
    if master and engine != "spark":
        raise RegularsError("--master goes with --engine spark.")
    if engine == "local":
        return Engine()
    from regulars.engine.spark import SparkEngine

    return SparkEngine(None if engine == "spark" else engine, master)
