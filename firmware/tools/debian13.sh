#!/usr/bin/env bash
# Runs apt-get against Debian 13 with a package list of its own, so the system is left as it is.
#
#   debian13.sh LIST_DIR download PACKAGE...   puts .deb files in the current directory
#   debian13.sh LIST_DIR source PACKAGE...     unpacks the source there (needs dpkg-dev)
#
# The mirror is the one this machine uses for Debian, or DEBIAN_MIRROR.
set -euo pipefail

mkdir -p "$1"/{lists/partial,cache/archives/partial,none}
list=$(realpath "$1")
shift

apt=(apt-get -qq -o "Dir::Etc::sourcelist=$list/sources.list" -o "Dir::Etc::sourceparts=$list/none"
     -o "Dir::State::lists=$list/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$list/cache"
     -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")

(
    flock 9 # parallel make jobs share the list
    if [ ! -e "$list/ready" ]; then
        # shellcheck disable=SC2016
        mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' |
            grep -E '/debian/?$' | sed -n 1p)} || {
            echo "No Debian mirror in apt's sources. Set DEBIAN_MIRROR to the address of one." >&2
            exit 1
        }
        for kind in deb deb-src; do
            echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main"
        done >"$list/sources.list"
        "${apt[@]}" update --error-on=any
        touch "$list/ready"
    fi
) 9>"$list/lock"

exec "${apt[@]}" "$@"
