# SPDX-License-Identifier: MIT
"""Lets a server that refuses root run as nobody. For any other user these change nothing."""

import os
import pwd
import re
import shutil
import subprocess
from pathlib import Path

SYSTEM_DIRECTORIES = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")


def is_root() -> bool:
    return os.geteuid() == 0


def setpriv_options() -> list[str]:
    if not is_root():
        return []
    nobody = pwd.getpwnam("nobody")
    return [f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]


def hand_over(directory: Path) -> None:
    if is_root():
        nobody = pwd.getpwnam("nobody")
        for path in (directory, *directory.rglob("*")):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)


def readable_preload(library: str, directory: Path) -> dict[str, str]:
    """Returns the loader's variables for copies of a library and of those built with it."""
    if not is_root() or "/" not in library:
        return {"LD_PRELOAD": library}
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    needed = re.findall(r"=> (/.*) \(0x", listing)
    copies = directory / "lib"
    copies.mkdir()
    for path in (library, *(path for path in needed if not path.startswith(SYSTEM_DIRECTORIES))):
        shutil.copy(path, copies)
    return {"LD_PRELOAD": str(copies / Path(library).name), "LD_LIBRARY_PATH": str(copies)}
