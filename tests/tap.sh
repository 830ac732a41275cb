# Sourced by the shell tests: `check NAME` runs the function NAME as one test, `finish` ends them.
count=0
work=$(mktemp -d) || exit 1
trap 'rm -rf "$work"' EXIT

# In a subshell of its own, where the first command that fails ends the test.
check() {
    count=$((count + 1))
    (set -ex; "$1") >"$work/output" 2>&1
    case $? in
    0) echo "ok $count - $1" ;;
    77) echo "ok $count - $1 # SKIP $(cat "$work/why")" ;;
    *) echo "not ok $count - $1"; sed 's/^/# /' "$work/output" ;;
    esac
}

skip() {
    echo "$1" >"$work/why"
    exit 77
}

# exits STATUS COMMAND...: keeps what the command printed in $work/out.
exits() {
    expected=$1 got=0
    shift
    "$@" >"$work/out" 2>&1 || got=$?
    cat "$work/out"
    [ "$got" = "$expected" ]
}

printed() { grep -E -e "$1" "$work/out"; }

finish() { echo "1..$count"; }
