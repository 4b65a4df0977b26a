#!/usr/bin/env python3
"""Breaks each promise on purpose, and shows which check of the simulation catches it.

Every mutant of tests/mutants/mutants.toml goes into one copy of the sources, behind a switch, so one build serves all.
Names given as arguments choose among them.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SWITCH = """
fn is_mutant(name: &str) -> bool {
    static CHOSEN: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    CHOSEN.get_or_init(|| std::env::var("DROVER_MUTANT").unwrap_or_default()) == name
}
"""

CRATES = ["core", "controller"]

Mutants = dict[str, dict[str, Any]]


def mutate(operator: Path, mutants: Mutants) -> None:
    for name, mutant in mutants.items():
        for edit in [mutant, *mutant.get("also", [])]:
            path, original = operator / edit["file"], edit["original"]
            text = path.read_text()
            if text.count(original) != 1:
                sys.exit(f"{name}: {edit['file']} must have `{original}` exactly once; bring the mutant up to date")
            either = f'(if crate::is_mutant("{name}") {{ {edit["broken"]} }} else {{ {original} }})'
            path.write_text(text.replace(original, either))
    for crate in CRATES:
        with (operator / crate / "src/lib.rs").open("a") as file:
            file.write(SWITCH)


def build(copy: Path) -> str:
    """Returns the test's executable. It builds in ./target; set CARGO_TARGET_DIR to reuse what make has built."""
    # A profile of its own keeps the mutated crate from ever passing for the real one there.
    profile = "profile.dev.package.drover-core.debug=false"
    command = ["cargo", "test", "--workspace", "--locked", "--no-run", "--test", "simulation", "--config", profile]
    environment = {"CARGO_TARGET_DIR": str(ROOT / "target"), **os.environ}
    built = subprocess.run(
        [*command, "--message-format=json"], cwd=copy, env=environment, stdout=subprocess.PIPE, check=False
    )
    messages = [json.loads(line) for line in built.stdout.splitlines()]
    if built.returncode != 0:
        sys.exit("".join(message["message"]["rendered"] for message in messages if "message" in message))
    return next(str(message["executable"]) for message in messages if message.get("executable"))


def catches(executable: str, name: str, promise: str) -> bool:
    """A mutant may break other promises too, so the search goes on past the first few such failures."""
    seed = 0
    for _ in range(5):
        # The search ends at the first failure, so only a mutant that survives costs this many.
        search = {"DROVER_HISTORIES": "3000", "DROVER_SEED": str(seed), "DROVER_NO_SHRINK": "1", "DROVER_MUTANT": name}
        command = [executable, "every_history"]
        run = subprocess.run(command, env={**os.environ, **search}, capture_output=True, text=True, check=False)
        caught = re.search(r"history-(\d+): (P\d+) (\w+)", run.stdout)
        if caught is None:
            break
        if caught[2] == promise:
            print(f"{promise:3} {name:36} {caught[3]} at seed {caught[1]}", flush=True)
            return True
        print(f"    {name} also breaks {caught[2]} {caught[3]} at seed {caught[1]}", flush=True)
        seed = int(caught[1]) + 1
    print(f"{promise:3} {name:36} NOT CAUGHT", flush=True)
    return False


def fails(executable: str, name: str, mutant: dict[str, Any]) -> bool:
    """For a mutant that only a test of its own meets."""
    environment = {**os.environ, "DROVER_MUTANT": name}
    run = subprocess.run([executable, mutant["test"]], env=environment, capture_output=True, text=True, check=False)
    caught = re.search(r"check: (\w+)", run.stdout)
    print(f"{mutant['promise']:3} {name:36} {caught[1] if caught else 'NOT CAUGHT'}", flush=True)
    return caught is not None


def is_caught(executable: str, name: str, mutant: dict[str, Any]) -> bool:
    return fails(executable, name, mutant) if "test" in mutant else catches(executable, name, mutant["promise"])


def main() -> None:
    everything: Mutants = tomllib.loads((ROOT / "tests/mutants/mutants.toml").read_text())
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "drover"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", "target"))
        mutate(copy / "operator", everything)
        executable = build(copy)
    chosen = sys.argv[1:] or list(everything)
    missed = [name for name in chosen if not is_caught(executable, name, everything[name])]
    if missed:
        sys.exit(f"not caught by a check of their promise: {', '.join(missed)}")


if __name__ == "__main__":
    main()
