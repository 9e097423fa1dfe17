import builtins
import os

import pytest

from regulars import RegularsError, native
from regulars.store.folder import ShopFolder


@pytest.fixture
def read_only_install(monkeypatch, tmp_path):
    monkeypatch.setattr(native, "_PACKAGE", tmp_path / "not there")
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")


@pytest.mark.usefixtures("read_only_install")
@pytest.mark.parametrize("home", ["missing", "shared"])
def test_a_service_without_a_home_keeps_kernels_in_its_shop(home, monkeypatch, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o1777)
    monkeypatch.setenv("HOME", str(tmp_path / home))
    folder = ShopFolder(tmp_path / "shop", {})
    assert not native.prepare_kernel_cache() and not folder.path.exists()
    folder.create()
    folder.path.chmod(0o777)
    assert not native.prepare_kernel_cache()
    folder.path.chmod(0o700)
    assert native.prepare_kernel_cache()
    assert os.environ["NUMBA_CACHE_DIR"] == str(folder.path / "kernels")
    assert (folder.path / "kernels").stat().st_mode & 0o777 == 0o700


@pytest.mark.usefixtures("read_only_install")
def test_a_home_comes_before_the_shop(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    ShopFolder(tmp_path / "shop", {}).create()
    assert native.prepare_kernel_cache() and not (tmp_path / "shop" / "kernels").exists()


def test_a_missing_openmp_library_is_named(monkeypatch):
    def failing(*_):
        raise OSError("libgomp.so.1: cannot open shared object file: No such file or directory")

    with pytest.raises(RegularsError) as raised, monkeypatch.context() as patched:
        patched.setattr(builtins, "__import__", failing)
        native.load_lightgbm()
    assert "OpenMP" in str(raised.value) and "apt install libgomp1" in str(raised.value)
