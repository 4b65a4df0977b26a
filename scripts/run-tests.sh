#!/usr/bin/env bash
# `cargo test`, and then each failure's message again: the test programs that follow bury it.
set -uo pipefail

log=$(mktemp)
trap 'rm -f "$log"' EXIT

cargo test "$@" 2>&1 | tee "$log" && exit
status=$?
printf '\nWhat failed:\n'
grep --after-context=10 ' panicked at ' "$log" | cut -c-500
exit "$status"
