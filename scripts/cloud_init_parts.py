"""Prints, as JSON, the parts that cloud-init's own parser finds in each file of user data.

Only the parser is imported: run as a program, cloud-init would look for a metadata service.
"""

import importlib
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(sys.prefix).parent / "tools/python"))
handlers = importlib.import_module("cloudinit.handlers")
user_data = importlib.import_module("cloudinit.user_data")


def parts_of(path: Path) -> list[tuple[str, str]]:
    def note(parts: list[tuple[str, str]], _name: str, payload: str | bytes, headers: dict[str, str]) -> None:
        parts.append((headers["Content-Type"], payload.decode() if isinstance(payload, bytes) else payload))

    found: list[tuple[str, str]] = []
    handlers.walk(user_data.UserDataProcessor(paths=None).process(path.read_bytes()), note, found)
    return found


if __name__ == "__main__":
    print(json.dumps([parts_of(Path(name)) for name in sys.argv[1:]]))
