"""Install conda-forge packages into a folder, for machines without micromamba.

usage: conda_install.py FOLDER SPEC...
"""

import asyncio
import sys

import rattler


async def install(folder: str, specs: list[str]) -> None:
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=system)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
