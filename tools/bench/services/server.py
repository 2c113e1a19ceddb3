# SPDX-License-Identifier: MIT
"""Starts a service's server on the subject's allocator, confirms that, and always ends it."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from . import account
from .service import Service, ServiceError

ALLOCATORS = re.compile(r"/(lib(?:c|jemalloc|tcmalloc|mimalloc|fallow))[-_.\d][^/\n]*$", re.M)
POLL_SECONDS = 0.01
STOP_SECONDS = 2
LOG_LINES = 20


def allocator() -> str:
    """Returns the subject's library without its version or variant, such as libjemalloc."""
    library = os.environ["SERVER_LD_PRELOAD"]
    known = ALLOCATORS.search(f"/{library}")
    if not known:
        raise ServiceError(f"{library} is not an allocator that this suite knows")
    return known[1]


def tree(server: psutil.Process) -> list[psutil.Process]:
    return [server, *server.children(recursive=True)]


def confirm_allocator(service: Service, server: psutil.Process) -> None:
    """The loader only warns of a preload that it cannot open, and the server then runs on glibc."""
    expected = {"libc", allocator(), service.linked_allocator} - {""}
    for process in tree(server):
        with suppress(FileNotFoundError, ProcessLookupError):
            mapped = set(ALLOCATORS.findall(Path(f"/proc/{process.pid}/maps").read_text()))
            # A process that is exiting maps nothing.
            if mapped and mapped != expected:
                raise ServiceError(f"the server maps {sorted(mapped)}, not {sorted(expected)}")


def _command(service: Service) -> list[str]:
    names = ("LD_PRELOAD", "GLIBC_TUNABLES", "PYTHONMALLOC")
    variables = {name: os.environ[f"SERVER_{name}"] for name in names}
    # The kernel sends this signal if the trial is killed before it can.
    options = [f"--pdeathsig={service.stop_signal.name}"]
    if service.refuses_root:
        variables |= account.readable_preload(variables["LD_PRELOAD"], service.directory)
        account.hand_over(service.directory)
        options += account.setpriv_options()
    settings = [f"{name}={value}" for name, value in variables.items() if value]
    return ["setpriv", *options, "env", *settings, *service.command()]


def _stop(service: Service, server: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        server.send_signal(service.stop_signal)
    with suppress(psutil.TimeoutExpired):
        server.wait(STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()


@contextmanager
def running(service: Service) -> Iterator[psutil.Process]:
    """Yields the server once it is ready. A failure is reported with the end of its log."""
    log = service.directory / "log"
    with log.open("w") as output:
        server = psutil.Popen(
            _command(service),
            cwd=service.directory,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while not service.is_ready():
            if server.poll() is not None:
                raise ServiceError(f"the server ended with status {server.returncode}")
            time.sleep(POLL_SECONDS)
        yield server
        if server.poll() is not None:
            raise ServiceError(f"the server ended with status {server.returncode}")
    except Exception as error:
        lines = log.read_text(errors="replace").splitlines()[-LOG_LINES:]
        raise ServiceError("\n".join([str(error) or repr(error), *lines])) from error
    finally:
        _stop(service, server)
