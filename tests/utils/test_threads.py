import os
import subprocess
import sys

import pytest

from coldlink import ColdlinkError
from coldlink.utils.threads import get_thread_count, map_parallel


def test_map_parallel_preserves_order(monkeypatch):
    monkeypatch.setenv("COLDLINK_THREADS", "3")

    assert list(map_parallel(str, range(50))) == [str(number) for number in range(50)]


@pytest.mark.parametrize("setting", ["0", "two", "-1"])
def test_get_thread_count_rejects_invalid_variable(setting, monkeypatch):
    monkeypatch.setenv("COLDLINK_THREADS", setting)

    with pytest.raises(ColdlinkError, match=f"COLDLINK_THREADS .* not '{setting}'"):
        get_thread_count()


def test_limit_openmp_spin_count_restores_environment():
    program = """
import os
from coldlink.utils.threads import limit_openmp_spin_count
with limit_openmp_spin_count():
    print(os.environ.get("GOMP_SPINCOUNT"))
print(os.environ.get("GOMP_SPINCOUNT"))
"""
    environment = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}

    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)

    assert output.split() == ["3000", "None"]
