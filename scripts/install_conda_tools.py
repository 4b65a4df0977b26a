"""Install programs from conda-forge, without conda or root. Arguments: PREFIX DOWNLOADS PACKAGE..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def install_into(prefix: Path, downloads: Path, packages: list[str]) -> None:
    records = await solve(
        ["conda-forge"],
        packages,
        gateway=Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_into(prefix=Path(sys.argv[1]), downloads=Path(sys.argv[2]), packages=sys.argv[3:]))
    # rattler's threads can still call into Python while it shuts down, which crashes it.
    os._exit(0)
