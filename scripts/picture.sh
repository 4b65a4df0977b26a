#!/usr/bin/env bash
# Draws the README's picture from a run of the demo: its part about a bad image. Run it with `make picture`.
set -euo pipefail
cd "$(dirname "$0")/.."

transcript=$(scripts/demo.sh)
sed -n '/^== An application/,/^== Reverting/p' <<<"$transcript" | head -n -2 | sed 's/^== /# /' | fold --spaces --width 118 |
  freeze --language console --window --font.family monospace --output docs/rollback.svg
