#!/bin/sh
# Runs `graphtree plan` as a user would. The argument is the command's path.
set -eu
graphtree=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

holds() {
    grep -qF -- "$2" "$1" || { echo "$1 lacks: $2"; cat "$1"; exit 1; }
}

# expect STATUS WORDS ARGUMENT...: the exit status, and words on standard error.
expect() {
    wanted=$1 words=$2 status=0
    shift 2
    "$graphtree" "$@" >out 2>err || status=$?
    [ "$status" = "$wanted" ] || { echo "graphtree $*: status $status, not $wanted"; cat err; exit 1; }
    [ "$status" = 0 ] || [ ! -s out ] || { echo "graphtree $*: failed, but printed a result"; exit 1; }
    holds err "$words"
}

printf 'id,lower,upper,size\n007,0,2,100\n"<a&b>, ""c""",1,3,50\nlast,2,4,100\n' >good.csv
printf 'id,lower,upper,size,offset\n007,0,2,100,50\n"<a&b>, ""c""",1,3,50,0\nlast,2,4,100,50\n' >wanted
expect 0 '3 buffers: total 150 bytes, lower bound 150 bytes (0.00% over), 1 reused' plan good.csv
cmp out wanted
expect 0 'total 150 bytes' plan --seconds 0.5 - <wanted
cmp out wanted
expect 0 'total 192 bytes' plan good.csv --align 64 --svg plan.svg
holds out '007,0,2,100,64'
holds plan.svg '>007</text>'
holds plan.svg '<title>&lt;a&amp;b&gt;, "c": 50 bytes at 0, live on [1, 3)</title>'
echo id,lower,upper,size >empty.csv
expect 0 '0 buffers: total 0 bytes' plan --svg plan.svg empty.csv
holds plan.svg '</svg>'

printf 'id,lower,upper,size\na,0,1,-8\n' >bad.csv
expect 1 "bad.csv: line 2: size '-8' is negative" plan bad.csv
expect 1 'cannot open absent.csv' plan absent.csv
expect 1 'cannot read .' plan .
expect 1 'cannot create absent/plan.svg' plan --svg absent/plan.svg good.csv
truncate -s 65M large.csv
expect 1 'limit of 64 MiB' plan large.csv
expect 2 "--align is '0'" plan --align 0 good.csv
expect 2 "--align is '-4'" plan --align -4 good.csv
expect 2 "--seconds is 'nan'" plan --seconds nan good.csv
expect 2 '--svg needs a value' plan good.csv --svg
expect 2 "no option '--fast'" plan --fast good.csv
expect 2 'give one FILE, not 0' plan
expect 2 "no command 'plot'" plot
expect 2 'Usage: graphtree'

"$graphtree" --help >out
holds out '  plan '
"$graphtree" plan --help >out
holds out '--seconds S'
"$graphtree" --version | grep -qE '^graphtree [0-9]+\.[0-9]+\.[0-9]+$'
