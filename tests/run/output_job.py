"""Does things to its stdout and stderr, and notes each result. Usage: output_job.py NAME NOTES"""

import errno
import fcntl
import os
import select
import signal
import stat
import sys
import termios
import time
import tty

notes = []


def attempt(action, *arguments):
    try:
        notes.append(f"{action.__name__}: {action(*arguments)!r}")
    except (OSError, termios.error) as error:
        notes.append(f"{action.__name__}: {errno.errorcode[error.args[0]]}")


def write_all(descriptor, data):
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def kind(descriptor):
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_APPEND | os.O_NONBLOCK)
    return stat.S_IFMT(os.fstat(descriptor).st_mode), flags, os.isatty(descriptor)


def examine():
    for descriptor in 1, 2:
        attempt(kind, descriptor)
        attempt(termios.tcgetattr, descriptor)
        attempt(os.write, descriptor, b"epoch 1\n")
        attempt(os.fsync, descriptor)
        attempt(os.lseek, descriptor, 0, os.SEEK_CUR)


def rewrite():
    attempt(write_all, 1, b"first draft\n")
    attempt(os.lseek, 2, 0, os.SEEK_SET)
    attempt(os.ftruncate, 2, 0)
    attempt(write_all, 2, b"second\n")


def write_lines():
    for number in range(20_000):
        write_all(1 + number % 2, b"%d\tof many lines,\r\n in turns\n" % number)


def flood():
    attempt(write_lines)


def outlive_the_reader():
    """The pauses let a relay, and TCP, learn that the reader has left."""
    os.close(int(os.environ["READY"]))
    sys.stdin.read()
    time.sleep(0.3)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    attempt(os.write, 2, b"anyone?\n")
    time.sleep(0.3)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    attempt(os.write, 1, b"anyone?\n")


def go_raw():
    attempt(write_all, 1, b"cooked\n")
    try:
        before = termios.tcgetattr(1)
    except termios.error:
        return
    tty.setraw(1, termios.TCSADRAIN)
    attempt(write_all, 2, b"down\nand back\r\n")
    termios.tcsetattr(1, termios.TCSADRAIN, before)
    attempt(write_all, 1, b"cooked again\n")


globals()[sys.argv[1]]()
with open(sys.argv[2], "w") as file:
    file.write("\n".join(notes))
