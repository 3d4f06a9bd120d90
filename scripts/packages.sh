# Sourced by the scripts: what they need from Debian or Ubuntu, and how they get it.

library_packages=(build-essential cmake ninja-build pkg-config libxxhash-dev zlib1g-dev)
example_packages=(libjansson-dev libpcre2-dev dataset-fashion-mnist)
test_packages=(libcriterion-dev clang libopenmpi-dev openmpi-bin qemu-user locales)
test_packages+=(gcc-arm-none-eabi qemu-system-arm)
if [[ $(uname -m) == x86_64 ]]; then
    test_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
fi

# Installs those of the named packages that are missing, and says so.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This system has no apt-get, so assuming that it has its own forms of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing missing packages with apt-get: ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Makes a virtual environment, in which extension modules can be built, unless the folder has one.
need_python() {
    local probe='import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")'
    python3 -c "$probe" 2>/dev/null || need_packages python3-venv python3-dev
    [[ -x $1/bin/pip ]] || python3 -m venv "$1"
}

# Sets CUDAToolkit_ROOT for CMake if there is no nvcc on the PATH, having put together a toolkit in
# the given folder from NVIDIA's Python packages. Debian's own toolkit is too old.
need_cuda_toolkit() {
    local root=$1/toolkit/nvidia/cu13 library
    ! command -v nvcc >/dev/null || return 0
    if [[ ! -L $root/lib64 ]]; then
        echo "Installing the CUDA Toolkit with pip, in $1"
        need_python "$1"
        "$1/bin/pip" install --quiet --no-deps --upgrade --target "$1/toolkit" \
            nvidia-{cuda-{cccl,crt,nvcc,nvrtc,runtime},nvvm}'==13.0.*' 'nvidia-cublas==13.1.*'
        for library in "$root"/lib/*.so.13; do
            ln -sf "${library##*/}" "${library%.13}"
        done
        ln -s lib "$root/lib64"
    fi
    export CUDAToolkit_ROOT=$root
}
