#!/usr/bin/env bash
# Each folder of core/ includes only those before it, and the reference names every public function and no other.
set -euo pipefail
cd "$(dirname "$0")/../.."

allowed=""
for layer in base device tensor op tape plan tree lazy host; do
    allowed+="${allowed:+|}$layer"
    if grep -nE '^#include "[a-z_]+/' "core/$layer"/* | grep -vE "#include \"($allowed)/"; then exit 1; fi
done
diff <(tr '|' '\n' <<<"$allowed" | sort) <(find core -mindepth 1 -maxdepth 1 -type d -printf '%f\n' | sort)

headers=$(sed -nE 's|^#include <(.*)>|include/\1|p' include/graphtree/graphtree.h)
# shellcheck disable=SC2086,SC2016
diff <(grep -hE '^(GTREE_API|static inline)' $headers include/graphtree/{types,plugin}.h | grep -oE 'gtree_[a-z_]+\(' | sed 's/^gtree_//; s/($//' | sort) \
    <(sed -n '/^| Header/,/^$/p' docs/reference.md | grep -oE '`[a-z_]+`' | tr -d '`' | sort)
