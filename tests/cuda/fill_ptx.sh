#!/bin/sh
# Assembles the PTX that the plugin carries as a string. Usage: fill_ptx.sh PTXAS PLUGIN
set -eu
tr '\0' '\n' <"$2" | sed -n '/^\.version 6/,/^}$/p' >fill.ptx
grep -q 'entry gtree_fill' fill.ptx
"$1" -arch=sm_75 fill.ptx -o fill.cubin
