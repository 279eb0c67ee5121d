# shellcheck shell=sh
# For scripts that test the command, whose path is in $graphtree.

# run STATUS ARGUMENT...: runs it, and keeps what it printed.
run() {
    wanted=$1
    shift
    status=0
    # shellcheck disable=SC2154
    output=$("$graphtree" "$@" 2>&1) || status=$?
    [ "$status" = "$wanted" ] || complain "graphtree $* exited with $status, not $wanted"
}

says() {
    printf '%s\n' "$output" | grep -Eq "$1" || complain "no line matches: $1"
}

never_says() {
    if printf '%s\n' "$output" | grep -Eq "$1"; then complain "a line matches: $1"; fi
}

complain() {
    printf '%s\n%s\n' "$output" "$1" >&2
    exit 1
}
