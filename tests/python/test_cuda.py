"""The package's part in using a GPU, on the stand-in driver of the C tests if that was built."""

import os
import subprocess
import sys
from pathlib import Path

import frit
import pytest

BUILD = Path(os.environ.get("FRIT_BUILD_DIR", Path(__file__).parents[2] / "build/release"))
STAND_IN = BUILD / "libfrit_stand_in.so"

PROGRAM = """
import numpy as np, frit

assert frit.cuda.is_available() and frit.cuda.device_count() >= 1
x = frit.arange(4.0).cuda()
assert x.device == frit.device("cuda", 0) and x.__dlpack_device__() == (2, 0)
assert frit.compile(lambda x: x[[3, 0]] * 2)(x).tolist() == [6, 0]
frit.from_dlpack(x).add_(1)
frit.cuda.synchronize()
assert x.cpu().tolist() == x.numpy(force=True).tolist() == [1, 2, 3, 4]
assert np.from_dlpack(x, device="cpu").tolist() == [1, 2, 3, 4]
with frit.device("cuda"):
    assert frit.func.grad(lambda x: (x * x).sum())(frit.ones(2)).tolist() == [2, 2]
"""


@pytest.mark.skipif(not STAND_IN.exists(), reason="the CUDA stand-in has not been built")
def test_tensors_move_compile_and_share_on_the_stand_in():
    libraries = dict.fromkeys(("FRIT_CUDA_DRIVER", "FRIT_NVRTC"), str(STAND_IN))
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | libraries, check=True)


def test_without_a_gpu_moving_there_says_why():
    if frit.cuda.is_available():
        pytest.skip("there is a GPU")
    with pytest.raises(frit.DeviceError, match="CUDA|driver|GPU"):
        frit.ones(1).cuda()
