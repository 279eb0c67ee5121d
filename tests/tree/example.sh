#!/usr/bin/env bash
# The worked example of docs/tree.md does what that page says, and Graphviz draws its tree.
# Usage: example.sh BRANCHES DOT
set -euo pipefail
root=$(dirname "$0")/../..
"$1" | grep -F 'is still 60.' >/dev/null
"$1" | "$2" -Tsvg | grep -F 'output 0 of shrink is still held' >/dev/null
diff <(GRAPHTREE_LOG=1 "$1" 2>&1 >/dev/null) <(grep '^graphtree: ' "$root/docs/tree.md")
