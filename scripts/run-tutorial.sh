#!/usr/bin/env bash
# Runs every `sh` block of the tutorial in the current folder, in one shell, and stops at the first command that fails.
set -euo pipefail

commands=$(awk '/^```/ { inside = ($0 == "```sh"); next } inside' "${1:?usage: run-tutorial.sh PAGE}")
# At the limit, `timeout` signals the whole process group, and so the sandbox and the operator too.
exec timeout 15m bash -euo pipefail -v -c "trap 'jobs -p | xargs -r kill' EXIT
$commands"
