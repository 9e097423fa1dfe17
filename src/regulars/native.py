"""What compiled code needs of the machine: a place for Numba's cache, and OpenMP for LightGBM."""

import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from regulars.errors import RegularsError

_PACKAGE = Path(__file__).parent
_open_shop: Path | None = None
# LightGBM takes over a second to import the libraries that it has wrappers for. Our own processes need none.
hidden_from_lightgbm: list[str] = []
on_first_compile: list[Callable[[], object]] = []  # called if the cache lacks a kernel


def offer_for_kernel_cache(shop: Path) -> None:
    global _open_shop
    _open_shop = shop


def prepare_kernel_cache() -> bool:
    """Whether there is a safe place. Whoever can write to the cache can run code, so it is never a shared one.

    Numba uses `NUMBA_CACHE_DIR`, the package's folder or the user's home. A service may have only its shop.
    """
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises an error without one)
    if os.environ.get("NUMBA_CACHE_DIR") or os.access(_PACKAGE, os.W_OK) or _is_own(home):
        return True
    if _open_shop and _is_own(_open_shop) and (_open_shop / "regulars.db").exists():
        with suppress(OSError):
            (folder := _open_shop / "kernels").mkdir(mode=0o700, exist_ok=True)
            if _is_own(folder):
                os.environ["NUMBA_CACHE_DIR"] = str(folder)
                return True
    return False


def _is_own(folder: Path) -> bool:
    if not (folder.is_absolute() and os.access(folder, os.W_OK)):
        return False
    found = folder.stat()
    return os.name == "nt" or (found.st_uid == os.geteuid() and not found.st_mode & stat.S_IWOTH)


def load_lightgbm() -> ModuleType:
    for name in hidden_from_lightgbm:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    try:
        import lightgbm
    except OSError as error:
        raise RegularsError(
            "LightGBM cannot be loaded. It needs the OpenMP library: `brew install libomp` on macOS, "
            f"`apt install libgomp1` on Debian or Ubuntu, or libgomp on other Linux systems. ({error})"
        ) from None
    return lightgbm
