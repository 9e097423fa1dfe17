import sys

from regulars.cli import precompiling


def test_the_second_process_gets_as_far_as_a_report(tmp_path, monkeypatch):
    """Nobody reads that process's errors, so a failure would only make first runs slower."""
    monkeypatch.setattr(sys, "argv", ["-c", str(tmp_path)])
    monkeypatch.setattr(precompiling, "tune_process", lambda: None)
    precompiling.report_on_a_tiny_shop()
    assert "backtest" in (tmp_path / "report.html").read_text().lower()
