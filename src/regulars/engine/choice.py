"""The engine that a user names."""

from typing import Any

from regulars.engine.running import Engine
from regulars.errors import RegularsError, require_choice
from regulars.messages import Option


def choose_engine(engine: Any, master: str | None) -> Engine:
    """`engine` is a name, a Spark session, or an engine."""
    if isinstance(engine, Engine):
        return engine
    if isinstance(engine, str):
        require_choice("engine", engine, ("local", "spark"))
    if master and engine != "spark":
        raise RegularsError(Option("master"), " goes with ", Option("engine", "spark"), ".")
    if engine == "local":
        return Engine()
    from regulars.engine.spark import SparkEngine

    return SparkEngine(None if engine == "spark" else engine, master)
