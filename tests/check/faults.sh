#!/bin/sh
# faults.sh GRAPHTREE PLUGIN: `graphtree check` names each fault of the faulty plugin.
set -eu
graphtree=$1 plugin=$2
# shellcheck source=tests/check/expect.sh
. "$(dirname "$0")/expect.sh"

finds() {
    export CHECK_FAULT="$1"
    line=$2
    shift 2
    run 1 check "$@" "$plugin"
    says "^FAILED +$line"
}

run 0 check "$plugin"
says '^ok +graph order'
says '^skipped +events: the backend has no create_stream'

finds late_arguments 'graph: .*reads arguments at replay'
says '^ok +launch order'
finds copy_offsets 'copy offsets: .*ignores its offset'
finds launch_offsets 'launch offsets: .*ignores the offset'
says '^ok +copy offsets'
finds early_synchronize 'synchronize: synchronize returned early'
says '^skipped +graph: it needs .synchronize. to pass'
finds flat_grid 'launch shape: .*wrong grid'
finds byte_fill 'fill: .*pattern'
finds graph_drops_fills 'replay functions: replay differs from eager'
says '^FAILED +replay lazy: replay differs from eager'
finds short_graphs 'replay functions: .*recordings failed'
finds crash 'launch: crashed in launch: Abort'
says '^ok +fill'
finds exit 'launch: ended the process in launch'
finds hang 'launch: hung in launch' --timeout 2
says '^ok +fill'
finds crash_at_entry 'plugin: crashed'

export CHECK_FAULT=own_format
run 1 check "$plugin"
says '^incomplete'
says '^skipped +launch: .*--kernels own=FILE'
never_says '^ok +(launch|graph|replay|format)'
finds own_format 'launch: check_affine gave a wrong value' --kernels "own=$(dirname "$0")/../../tools/check/kernels.h"
says '^ok +load_kernel'
