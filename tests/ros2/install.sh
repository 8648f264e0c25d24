#!/usr/bin/env bash
# Puts real rclpy under DIR, and leaves the system as it is. DIR/python then runs a Python that has it.
#
#   install.sh DIR PYTHON_WITH_PIP
#
# rclpy's wheels are for x86_64 only, so Debian 13's amd64 Python is unpacked beside them. On other machines
# it runs under Debian 13's qemu-user: in older ones DDS cannot set up a socket to send from.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
repo=$(realpath "$here/../..")
rm -rf "$1"
mkdir -p "$1"/{root,downloads}
dir=$(realpath "$1")
site=$dir/ros/lib/python3.13/site-packages

"$2" -m pip download -q --disable-pip-version-check --no-deps --only-binary :all: --python-version 3.13 \
    --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 -d "$dir/downloads" -r "$here/requirements.txt"
cd "$dir/downloads"

# The wheels expect to be laid over one prefix, which pip will not do for another architecture.
mkdir -p "$site"
for wheel in *.whl; do unzip -qo "$wheel" -d "$site"; done
cp -rlf "$site"/*.data/data/* "$dir/ros"
rm -r "$site"/*.data

echo 'APT::Architecture "amd64"; APT::Architectures "amd64";' >amd64.conf
APT_CONFIG=$PWD/amd64.conf "$repo/firmware/tools/debian13.sh" amd64 download python3.13-minimal \
    libpython3.13{,-minimal,-stdlib} libc6 libgcc-s1 libstdc++6 libatomic1 libexpat1 zlib1g libzstd1 libffi8 \
    libssl3t64 libsqlite3-0 libbz2-1.0 liblzma5 libuuid1
for deb in *.deb; do dpkg -x "$deb" "$dir/root"; done

emulator=
if [ "$(uname -m)" != x86_64 ]; then
    "$repo/firmware/tools/debian13.sh" native download qemu-user
    dpkg --fsys-tarfile qemu-user*.deb | tar -x -C "$dir/root" ./usr/bin/qemu-x86_64
    emulator=$dir/root/usr/bin/qemu-x86_64
fi
rm -r "$dir/downloads"

system=$dir/root/usr/lib/x86_64-linux-gnu
libraries=$(printf '%s:' "$system" "$site"/ros_*.libs "$dir/ros/lib64")$dir/ros/lib
cat >"$dir/python" <<SCRIPT
#!/bin/sh
export AMENT_PREFIX_PATH="$dir/ros" PYTHONHOME="$dir/root/usr" PYTHONPATH="$site:$repo/impl:$repo"
export PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX="$dir/bytecode" OPENBLAS_NUM_THREADS=1
unset OPENBLAS_CORETYPE
exec $emulator "$system/ld-linux-x86-64.so.2" --library-path "$libraries" "$dir/root/usr/bin/python3.13" -s "\$@"
SCRIPT
chmod +x "$dir/python"
