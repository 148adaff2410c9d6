"""Moves the check into a network namespace whose loopback is as slow as the scheduler is told."""

from __future__ import annotations

import ctypes
import fcntl
import os
import signal
import socket
import struct
from pathlib import Path

from .child import libc
from .plan import HOSTS, LINK_BPS
from .programs import Programs, capture

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
NAMESPACE_TIMEOUT_S = 20


def unshare_network() -> None:
    if libc.unshare(CLONE_NEWNET) == 0:
        return
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
        raise OSError(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
    # tc keeps its rights over the namespace only if it starts as root there.
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"0 {user} 1"),
        ("gid_map", f"0 {group} 1"),
    ):
        Path("/proc/self", name).write_text(text)


def enter(programs: Programs) -> None:
    unshare_network()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # Loopback carries what every host sends in one queue.
    queue = f"tbf rate {LINK_BPS * len(HOSTS)}bit burst 256k latency 100ms"
    shaping = capture([*programs.command("tc"), *f"qdisc add dev lo root {queue}".split()])
    if shaping.returncode != 0:
        raise OSError(f"tc cannot shape it: {shaping.stderr.strip()}")


def try_entering(programs: Programs, needs_gpu: bool) -> str:
    """Runs in a child, since nothing leads back out of a namespace. Returns what went wrong."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(NAMESPACE_TIMEOUT_S)
    try:
        enter(programs)
        if needs_gpu and ctypes.CDLL("libcuda.so.1").cuInit(0) != 0:
            return "CUDA does not start inside a namespace"
    except OSError as error:
        return str(error)
    return ""


def shape(programs: Programs, needs_gpu: bool) -> str | None:
    """Returns why the check stays on the machine's own loopback, or None if it has moved."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.write(writer, f"{try_entering(programs, needs_gpu)}\n".encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, errors="replace") as pipe:
        answer = pipe.read()
    os.waitpid(pid, 0)
    if answer != "\n":
        return answer.strip() or "an attempt to enter the namespace hung or crashed"
    enter(programs)
    return None
