#!/usr/bin/env bash
# Installs the Python tools that the checks use in $CUDNNWATCH_CACHE/tools, if they are missing.
#
# Usage: scripts/tools.sh TOOL...
set -euo pipefail
source "$(dirname "$0")/common.sh"

tools=$cache/tools
mkdir -p "$cache"
exec 8>"$tools.lock"
flock 8

"$tools/bin/python" -m pip --version &>/dev/null || "$python" -m venv --clear "$tools"
missing=()
for tool; do
    compgen -G "$tools/lib/*/site-packages/${tool//-/_}-*.dist-info" >/dev/null || missing+=("$tool")
done
((${#missing[@]})) || exit 0
say "installing ${missing[*]} in $tools"
retry "$tools/bin/python" -m pip install --quiet --constraint "$scripts/tool-versions.txt" \
    "${missing[@]}"
