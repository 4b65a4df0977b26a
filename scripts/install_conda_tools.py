"""Install the programs that the sandbox and the checks need from conda-forge, without conda or root."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

PACKAGES = [
    "argocd-cli 3.4.*",
    "cargo-deny 0.19.*",
    "etcd 3.4.*",
    "kubernetes-client 1.34.*",
    "kubernetes-helm 4.2.*",
    "kubernetes-server 1.34.*",
    "kustomize 5.8.*",
    "powershell 7.6.*",
    "shellcheck 0.11.*",
]


async def install_into(prefix: Path, downloads: Path) -> None:
    records = await solve(
        ["conda-forge"],
        PACKAGES,
        gateway=Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_into(prefix=Path(sys.argv[1]), downloads=Path(sys.argv[2])))
    # rattler's threads can still call into Python while it shuts down, which crashes it.
    os._exit(0)
