import shutil
import subprocess
import sys
from pathlib import Path

import regulars

CALLEE = "from regulars.jit import subkernel\n@subkernel\ndef number():\n    return {}\n"
CALLER = """
from regulars.jit import kernel
from regulars.example.callee import number
@kernel
def call():
    return number()
print(call())
"""


def test_an_upgrade_compiles_a_kernel_again_if_only_what_it_calls_has_changed(tmp_path):
    (example := tmp_path / "regulars/example").mkdir(parents=True)
    for module in ("jit.py", "native.py", "errors.py", "messages.py"):
        shutil.copy(Path(regulars.__file__).with_name(module), example.parent)
    (example.parent / "__init__.py").touch()
    (example / "caller.py").write_text(CALLER)
    for number in (1, 22):
        (example / "callee.py").write_text(CALLEE.format(number))
        command = [sys.executable, "-c", "import regulars.example.caller"]
        assert int(subprocess.check_output(command, cwd=tmp_path)) == number
