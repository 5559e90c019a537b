#!/usr/bin/env bash
# Another platform's Python on x86-64 Debian or Ubuntu, with this clone on its path:
#
#     scripts/checks/foreign_python.sh windows -m pytest         # under Wine, at full speed
#     scripts/checks/foreign_python.sh arm -m resnet_cli --help  # under QEMU, a hundred times slower
#
# The first call installs it in .venvs/, which needs micromamba, and root if the emulator is missing.
set -euo pipefail

top=$(realpath "$(dirname "$0")/../..")
platform=${1:?Name the platform: windows or arm.}
home=${FOREIGN_PYTHONS:-$top/.venvs}/$platform
shift

install_programs() {
  if ! dpkg --status "$@" &>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
  fi
}

install_python() { # conda's name for the platform, then more packages
  CONDA_OVERRIDE_GLIBC=2.28 micromamba create --quiet --yes --prefix "$home" --channel conda-forge --platform "$@" python=3.11
}

install_wheels() { # the folder, then pip's arguments
  python3 -m pip install --quiet --disable-pip-version-check --only-binary :all: --python-version 3.11 --no-compile --target "$@"
}

install_windows() {
  install_programs wine wine64 binutils
  install_python win-64
  install_wheels "$home/Lib/site-packages" --platform win_amd64 "${top}[test]" colorama
  # Wheels written in Rust get random numbers from a library that Wine 8 lacks. This one passes the call on.
  printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$home/random.def"
  ld -m i386pep --shared --entry 0 "$home/random.def" -o "$home/bcryptprimitives.dll"
}

install_arm() {
  install_programs qemu-user libc6-arm64-cross
  install_python linux-aarch64 libstdcxx
  install_wheels "$home/lib/python3.11/site-packages" --platform=manylinux{2014,_2_27,_2_28}_aarch64 "$top" hypothesis pytest
}

run_windows() {
  # Wine's C runtime is too old for NumPy, and its installers for .NET and HTML would wait for a click.
  export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree=;mshtml=;winedbg.exe=' WINEPREFIX=$home/wine WINEDEBUG=-all
  export HF_HUB_DISABLE_SYMLINKS=1 # Wine claims to make links, and does not
  # Wine's services start here, or they would hold the pipes below open for as long as any program uses them.
  wineserver --persistent=5 &>/dev/null </dev/null || true
  wine cmd /c exit &>/dev/null </dev/null
  # Through pipes, because under Wine, Python does not start with a file for its output.
  { LC_ALL=C.UTF-8 PYTHONPATH=Z:$top wine "$home/python.exe" "$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat
}

run_arm() {
  PYTHONPATH=$top LD_LIBRARY_PATH=$home/lib qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$home/bin/python3.11" "$@"
}

if [ ! "$home/ready" -nt "$top/setup.cfg" ]; then
  rm -rf "$home"
  "install_$platform" >&2
  touch "$home/ready"
fi
"run_$platform" "$@"
