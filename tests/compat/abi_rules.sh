#!/bin/sh
# abi_rules.sh PYTHON SOURCE: edits a copy of the 0.1 headers, and sees which edits the ABI check lets through.
set -eu
python=$1 source=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
kept=$source/tests/compat/0.1

abi() {
    "$python" "$source/scripts/abi.py" "$@"
}

fail() {
    cat report
    echo "abi_rules.sh: $*" >&2
    exit 1
}

# compare_after SED_SCRIPT: sets `status`. libabigail gives 4 or 12 for a change, and less for its own errors.
compare_after() {
    rm -rf edited
    cp -r "$kept" edited
    sed -i "$1" edited/graphtree/*.h
    if diff -r "$kept" edited >report; then fail "this changes nothing: $1"; fi
    abi headers edited new.abi
    status=0
    abi compare old.abi new.abi >report || status=$?
}

allows() {
    compare_after "$1"
    [ $status = 0 ] || fail "refused: $1"
}

refuses() {
    compare_after "$1"
    [ $status -ge 4 ] || fail "status $status for: $1"
}

abi headers "$kept" old.abi
grow='s/^} gtree_backend;/void (*later)(void);\n&/'

allows "$grow"
allows 's/^} gtree_dtype;/GTREE_LATER = 99,\n&/'
allows 's/^} gtree_backend;/&\ntypedef struct gtree_later {\nint member;\n} gtree_later;/'

refuses 's/^    void (\*close)(void \*device);/void (*inserted)(void);\n&/'
refuses 's/^    uint64_t bytes_per_patch;/double bytes_per_patch;/'
refuses "$grow; s/^    void (\*close)(void \*device);/void (*close)(void *device, int how);/"
refuses '/(\*find_extension)/d'
refuses 's/^} gtree_layout;/int64_t later;\n&/'
refuses 's/^} gtree_attribute;/int64_t later;\n&/'
refuses 's/^} gtree_device_info;/bool in_the_padding;\n&/'
refuses 's/GTREE_BACKEND_SYNCHRONOUS = 2/GTREE_BACKEND_SYNCHRONOUS = 8/'
