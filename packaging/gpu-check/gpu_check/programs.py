"""The bundle's native programs, copied to a scratch folder where they can run.

The bundle itself may be read-only, may have lost its files' modes, or may lie at a path that
LD_PRELOAD or a Unix socket cannot hold.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Mapping

from .child import BUNDLE

COMMAND_PATIENCE_S = 10
# Short enough for the sockets in it, and free of the loader's separators.
PLAIN_PATH = re.compile(r"/[\w./+-]{0,44}")


class CannotRunError(Exception):
    """The machine lacks something that the check needs. The text says what to do."""


def make_scratch(results: Path) -> Path:
    places = [os.environ.get("TMPDIR", "/tmp"), "/tmp", "/var/tmp", str(results.resolve())]
    for place in places:
        if (
            PLAIN_PATH.fullmatch(place)
            and os.access(place, os.W_OK)
            and not os.statvfs(place).f_flag & os.ST_NOEXEC
        ):
            return Path(tempfile.mkdtemp(prefix="gpu-check-", dir=place))
    raise CannotRunError(
        f"none of {', '.join(dict.fromkeys(places))} can hold programs; set TMPDIR to a "
        "writable folder with a short path that has no spaces"
    )


def capture(
    command: list[str],
    environment: Mapping[str, str] | None = None,
    patience_s: float = COMMAND_PATIENCE_S,
) -> subprocess.CompletedProcess[str]:
    """Never raises: a command that cannot start, or hangs, has failed like any other."""
    try:
        return subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=patience_s,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


class Programs:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        for folder in "bin", "lib", "private", "runtime":
            for source in (BUNDLE / folder).glob("*"):
                (scratch / folder).mkdir(exist_ok=True)
                Path(shutil.copyfile(source, scratch / folder / source.name)).chmod(0o700)
        self.roomy_shm = scratch / "private/libroomy-shm.so"
        # `tactus run` and `doctor` open the job's NCCL, which may need a newer C runtime than the
        # bundle's. So the machine's own is used wherever it is new enough for us.
        self.loader: list[str] = []
        commands = [[*self.command("tactus"), "--version"], [*self.command("tc"), "-V"]]
        if any(capture(command).returncode != 0 for command in commands):
            # On the loader's command line, the path is not passed on to the job. The loader lies
            # beside `tactus`, which looks for the plugin from where /proc/self/exe is.
            folders = [scratch / "runtime", scratch / "private", os.environ.get("LD_LIBRARY_PATH")]
            path = ":".join(str(folder) for folder in folders if folder)
            self.loader = [str(scratch / "bin/ld.so"), "--library-path", path]
        version = capture([*self.command("tactus"), "--version"])
        if version.returncode != 0:
            raise CannotRunError(
                f"the bundle's tactus does not run ({version.stderr.strip()}); it needs Linux on "
                "x86-64, and the whole folder that `scripts/gpu-check --bundle` made"
            )
        self.version = version.stdout.strip()

    def command(self, name: str) -> list[str]:
        return [*self.loader, str(self.scratch / "bin" / name)]
