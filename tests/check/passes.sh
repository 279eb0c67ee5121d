#!/bin/sh
# passes.sh GRAPHTREE CHECKS ARGUMENT...: `graphtree check` succeeds, and passes rather than skips the required
# checks and those in CHECKS, a list with commas.
set -eu
graphtree=$1 checks=$2
shift 2
# shellcheck source=tests/check/expect.sh
. "$(dirname "$0")/expect.sh"

run 0 check "$@"
IFS=,
for name in allocate "copy offsets" "launch order" "replay functions" "replay lazy" $checks; do says "^ok +$name\$"; done
printf '%s\n' "$output"
