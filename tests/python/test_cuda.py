"""The package's part in using a GPU, on the stand-in driver of the C tests if that was built."""

import os
import shutil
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
frit.cuda.stream_wait(2)
frit.cuda.wait_for_stream(2)


class Managed:
    def __dlpack_device__(self):
        return 13, 0

    def __dlpack__(self, stream, max_version):
        assert stream == 1
        return x.__dlpack__(max_version=max_version)


assert frit.from_dlpack(Managed()).tolist() == [1, 2, 3, 4]
with frit.device("cuda"):
    assert frit.func.grad(lambda x: (x * x).sum())(frit.ones(2)).tolist() == [2, 2]
signal = np.random.default_rng(0).standard_normal((3, 40), np.float32)
spectrum = frit.fft.rfft(frit.tensor(signal).cuda()) * 1j
assert spectrum.is_cuda and np.allclose(spectrum.cpu().numpy(), np.fft.rfft(signal) * 1j, atol=1e-5)
"""


@pytest.mark.skipif(not STAND_IN.exists(), reason="the CUDA stand-in has not been built")
def test_tensors_move_compile_and_share_on_the_stand_in():
    libraries = dict.fromkeys(("FRIT_CUDA_DRIVER", "FRIT_NVRTC"), str(STAND_IN))
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | libraries, check=True)


@pytest.mark.skipif(not STAND_IN.exists(), reason="the CUDA stand-in has not been built")
def test_libraries_are_found_beside_the_installed_package(tmp_path):
    packages = tmp_path / "site-packages"
    shutil.copytree(Path(frit.__file__).parent, packages / "frit")
    (packages / "nvidia/cu13/lib").mkdir(parents=True)
    (packages / "nvidia/cu13/lib/libnvrtc.so.99").symlink_to(STAND_IN)
    # The stand-in is mapped under its own name, so only a search that went on would find this one.
    program = "import frit; assert frit.cuda.is_available(); "
    program += "assert 'libnvrtc' not in open('/proc/self/maps').read()"
    subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ
        | {
            "PYTHONPATH": str(packages),
            "FRIT_CUDA_DRIVER": str(STAND_IN),
            "STAND_IN_DRIVER_VERSION": "99000",
        },
        check=True,
    )


def test_without_a_gpu_moving_there_says_why():
    if frit.cuda.is_available():
        pytest.skip("there is a GPU")
    with pytest.raises(frit.DeviceError, match="CUDA|driver|GPU"):
        frit.ones(1).cuda()
