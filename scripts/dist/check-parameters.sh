#!/usr/bin/env bash
# Refuses a mistake now, and not after a long build.
source scripts/dist/release.sh
check_parameters
