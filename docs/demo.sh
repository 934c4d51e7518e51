#!/bin/sh
# The README's story, on a scratch copy of the example project. `make demo` runs it.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -R "$(dirname "$0")/examples/reviews/." "$scratch"
cd "$scratch"

# step EXIT_CODE WHY COMMAND...
step() {
    wanted=$1
    printf '\n# %s\n' "$2"
    shift 2
    printf '$ %s\n' "$*"
    code=0
    "$@" || code=$?
    [ "$code" = "$wanted" ] || { echo "expected exit code $wanted, got $code" >&2; exit 1; }
}

step 0 "A project, and the checkpoint that it loads." ckpt inspect model.bpk
step 0 "The field fc becomes head." sed -i.old s/fc/head/ src/model.rs
step 1 "The checkpoint no longer loads." ckpt check
step 0 "Run the command that it printed." ckpt remap model.bpk --rename fc=head -o model.new.bpk
step 0 "The new file loads." ckpt check model.new.bpk --against .
