# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the repository's root.
set -euo pipefail
script=${0##*/} script_path=$(realpath "$0")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$(nproc)} CTEST_OUTPUT_ON_FAILURE=1

say() {
    echo "$script: $*"
}

stop() {
    say "$@" >&2
    exit 2
}

have() {
    command -v "$1" >/dev/null
}

# Given --help, prints the comment at the head of the script and exits.
help_if_asked() {
    [[ ${1-} == -h || ${1-} == --help ]] || return 0
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$script_path"
    exit 0
}

# install_packages NAME...: installs the Debian packages that are missing. Where it cannot, it says so and
# carries on, since each user of a package checks for it.
install_packages() {
    local name missing=() as_root=()
    if ! have apt-get || ! have dpkg-query; then
        say "there is no apt here, so nothing is installed. On Debian this uses: $*"
        return
    fi
    for name; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo -n)
    if [[ ${GRAPHTREE_INSTALL_PACKAGES-} == 0 ]] || ! "${as_root[@]}" true 2>/dev/null; then
        say "going on without some packages. To add them: sudo apt-get install ${missing[*]}"
        return
    fi
    say "installing with apt-get: ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    "${apt[@]}" update || say "apt-get update failed; trying the lists that are here"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null && return
    # One name that this release lacks makes apt refuse them all.
    for name in "${missing[@]}"; do
        "${apt[@]}" install -y --no-install-recommends "$name" >/dev/null || say "going on without $name"
    done
}

# python_tools FOLDER REQUIREMENTS: makes a virtual environment that has them, and puts it first on PATH.
python_tools() {
    if ! cmp -s "$2" "$1/installed.txt"; then
        say "installing from PyPI into $1: $(grep -v '^#' "$2" | xargs)"
        [[ -x $1/bin/pip ]] || python3 -m venv "$1" || stop "cannot make a virtual environment (Debian: python3-venv)"
        "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
        cp "$2" "$1/installed.txt"
    fi
    PATH=$(realpath "$1")/bin:$PATH
}

# configure ARGUMENT...: runs CMake. A new build folder uses Ninja, if it is installed.
configure() {
    have cmake || stop "CMake 3.21 or later is needed (Debian: cmake)"
    if have ninja; then CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake "$@"; else cmake "$@"; fi
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    echo "$output" >&2
    return 1
}

# report_left_out FOLDER: says what that build lacks.
report_left_out() {
    [[ -s $1/left-out.txt ]] || return 0
    say "left out on this machine:"
    sed 's/^/  /' "$1/left-out.txt"
}
