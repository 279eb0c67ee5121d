#!/bin/sh
# Replaces the kept headers with today's plugin.h and all that it includes. Only for the 0.1 release itself.
set -eu
cd "$(dirname "$0")"
rm -rf 0.1
mkdir -p 0.1/graphtree
"${CC:-cc}" -MM -I ../../include ../../include/graphtree/plugin.h | grep -o '[^ ]*\.h' | sort -u |
    xargs cp -t 0.1/graphtree
