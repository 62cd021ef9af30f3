"""Every kind of place that a job's output can go to."""

import contextlib
import os
import socket
import termios
import threading


class Destination:
    """`descriptor` is for the job, and None for a closed one."""

    descriptor = None
    file_size_limit = None

    def job_started(self):
        if self.descriptor is not None:
            os.close(self.descriptor)

    def reader_leaves(self):
        pass

    def received(self):
        return b""


class File(Destination):
    def __init__(self, folder, flags, earlier=b"", file_size_limit=None):
        self.path, self.file_size_limit = folder / "slurm.out", file_size_limit
        self.path.write_bytes(earlier)
        self.descriptor = os.open(self.path, flags)

    def received(self):
        return self.path.read_bytes()


class Device(Destination):
    def __init__(self, path):
        self.descriptor = os.open(path, os.O_WRONLY)


class Stream(Destination):
    """Its other end is read on a thread, once that is started."""

    def __init__(self, reader, writer, blocking=True):
        self.reader, self.descriptor = reader, writer
        os.set_blocking(writer, blocking)
        self.pieces, self.thread = [], threading.Thread(target=self.read, daemon=True)

    def read(self):
        with contextlib.suppress(OSError):
            while piece := os.read(self.reader, 1 << 16):
                self.pieces.append(piece)

    def reader_leaves(self):
        os.close(self.reader)
        self.reader = None

    def received(self):
        if self.reader is not None:
            self.thread.join(60)
            os.close(self.reader)
        return b"".join(self.pieces)


def abandoned(stream):
    stream.reader_leaves()
    stream.reader_leaves = lambda: None
    return stream


def named_pipe(folder):
    os.mkfifo(folder / "fifo")
    reader = os.open(folder / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(reader, True)
    return Stream(reader, os.open(folder / "fifo", os.O_WRONLY))


def socket_pair(kind):
    return Stream(*(end.detach() for end in socket.socketpair(type=kind)))


def loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        writer = socket.create_connection(server.getsockname())
        return Stream(server.accept()[0].detach(), writer.detach())


def terminal(local_modes=0):
    master, slave = os.openpty()
    modes = termios.tcgetattr(slave)
    modes[3] |= local_modes
    termios.tcsetattr(slave, termios.TCSANOW, modes)
    return Stream(master, slave)


DESTINATIONS = {
    "file": lambda folder: File(folder, os.O_WRONLY),
    "appended": lambda folder: File(folder, os.O_WRONLY | os.O_APPEND, b"an earlier run\n"),
    "overwritten": lambda folder: File(folder, os.O_RDWR, b"old\n" * 500_000),
    "limited": lambda folder: File(folder, os.O_WRONLY, file_size_limit=200_000),
    "read-only": lambda folder: File(folder, os.O_RDONLY),
    "full": lambda folder: Device("/dev/full"),
    "null": lambda folder: Device("/dev/null"),
    "closed": lambda folder: Destination(),
    "pipe": lambda folder: Stream(*os.pipe()),
    "pipe-that-does-not-block": lambda folder: Stream(*os.pipe(), blocking=False),
    "pipe-with-no-reader": lambda folder: abandoned(Stream(*os.pipe())),
    "named-pipe": named_pipe,
    "socket": lambda folder: socket_pair(socket.SOCK_STREAM),
    "socket-with-no-reader": lambda folder: abandoned(socket_pair(socket.SOCK_STREAM)),
    "packets": lambda folder: socket_pair(socket.SOCK_SEQPACKET),
    "tcp": lambda folder: loopback(),
    "terminal": lambda folder: terminal(),
    "terminal-with-tostop": lambda folder: terminal(termios.TOSTOP),
}
