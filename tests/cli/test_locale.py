import os
import subprocess
import sys

from importing import CLEAN, saved


def test_an_ascii_locale_prints_and_takes_other_letters(shop):
    def printed(*arguments):
        locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        command = [sys.executable, "-m", "regulars", *map(str, arguments)]
        return subprocess.run(command, env=os.environ | locale, capture_output=True, check=True).stdout

    path = saved(shop, CLEAN.replace("Price", "Stückpreis"))
    assert rb"unit_price=St\xfcckpreis" in printed("import", path, "--shop", shop.path)
    assert "Stückpreis".encode() in printed("import", path, "--shop", shop.path.with_name("Lädchen"))
    assert shop.path.with_name("Lädchen").is_dir()
