#!/usr/bin/env bash
# Compiles tines with Nuitka, and packs it with its Python, its unit file and the licences.
#
#   build.sh PYTHON WORK_DIR ARCHIVE
#
# OPTIMISE is the C compiler's option.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
mkdir -p "$2" "$(dirname "$3")"
work=$(realpath "$2")
stage=$work/stage/tines

# A venv of its own, so that nothing from development is swept in.
"$1" -m venv --clear "$work/venv"
pip=("$work/venv/bin/python" -m pip --disable-pip-version-check -q)
"${pip[@]}" install "$here/.." nuitka==4.4.2

# Subcommands are imported by name, so the whole package is included. Compiling takes minutes, so libraries
# and the parts that the service does not run stay as bytecode.
CFLAGS=${OPTIMISE:--O1} NUITKA_CACHE_DIR=$work/cache "$work/venv/bin/python" -m nuitka --mode=standalone --deployment --quiet \
    --lto=no --report="$work/report.xml" --output-dir="$work" --output-filename=tines.bin \
    --include-package=tines --include-package-data=tines --include-distribution-metadata=tines \
    --noinclude-custom-mode={click,cryptography,nacl,platformdirs,serial,tqdm}:bytecode \
    --noinclude-custom-mode=tines.{audit,client,links.ble,ros2,sim,cli.audit,cli.sim}:bytecode \
    --nofollow-import-to={tines.cli.__main__,'tines.*_conformance',setuptools,cffi,pycparser} \
    "$here/main.py"

rm -rf "$stage"
"$work/venv/bin/python" "$here/licences.py" "$work/report.xml" "$stage/licences"
cp -r "$work/main.dist" "$stage/lib"
ln -s lib/tines.bin "$stage/tines"
cp "$here/tines.service" "$stage"
tar -czf "$3" --owner=0 --group=0 --mode=go+rX,go-w -C "$work/stage" tines
