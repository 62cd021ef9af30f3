"""`run` typed at an interactive shell, through a pseudo-terminal."""

import fcntl
import os
import re
import select
import shlex
import signal
import struct
import subprocess
import sys
import termios

import pytest

from harness import ANALYZER, environment
from run.waiting import saved, state_of, stderr_copy, until


class Terminal:
    def __init__(self, folder):
        self.folder = folder
        self.master, slave = os.openpty()
        self.unread = b""
        self.resize(30, 100)
        self.shell = subprocess.Popen(
            ["bash", "--norc", "--noediting", "-i"],
            env=environment({"PS1": "prompt> ", "TERM": "xterm", "HISTFILE": ""}),
            cwd=folder,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
        )
        os.close(slave)
        self.expect("prompt> ")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        """Reads on to the pattern, and gives its match."""
        while not (match := re.search(pattern.encode(), self.unread, re.DOTALL)):
            assert select.select([self.master], [], [], 60)[0], self.unread
            self.unread += os.read(self.master, 65536)
        self.unread = self.unread[match.end() :]
        return match

    def run(self, script, after="", watched=True):
        (self.folder / "job.py").write_text(script)
        prefix = [str(ANALYZER), "run", "--"] * watched
        self.type(shlex.join([*prefix, sys.executable, "-u", "job.py"]) + after + "\n")
        self.expect(r"job\.py[^\n]*\n")

    def wait_for_supervision(self):
        until(lambda: saved(self.folder / "cudnnwatch-logs"))

    def status(self):
        self.expect("prompt> ")
        self.type("echo status $?\n")
        return int(self.expect(r"status (\d+)")[1])


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    os.close(terminal.master)  # the hang-up ends the shell and its jobs
    terminal.shell.wait(60)


def test_the_screen_gets_the_same_bytes(terminal):
    script = """import os
print([os.isatty(stream) for stream in range(3)], os.get_terminal_size(2))
for i in range(300):
    os.write(2, b"\\r\\x1b[32m%d%%\\x1b[0m\\t" % i)
    os.write(1, b"line\\n")
"""
    screens = []
    for watched in (False, True):
        terminal.run(script, watched=watched)
        screens.append(terminal.expect("(.*)prompt> ")[1])
    assert screens[0] == screens[1]
    assert screens[1].startswith(b"[True, True, True] os.terminal_size(columns=100, lines=30)\r\n")


def test_typing_reaches_the_job_and_stderr_is_copied(terminal):
    terminal.run("import getpass, sys; sys.exit(input('name? ') + getpass.getpass('word? '))")
    terminal.expect(r"name\? ")
    terminal.type("one\n")
    terminal.expect(r"word\? ")
    terminal.type("two\n")
    assert terminal.expect("(.*?)onetwo")[1] == b"\r\n", "the password is not echoed"
    assert terminal.status() == 1
    assert stderr_copy(terminal.folder / "cudnnwatch-logs").endswith("onetwo\n")


def test_curses_gets_single_keys_and_gives_the_terminal_back(terminal):
    terminal.run("""import curses, sys
def ask(screen):
    screen.addstr("press a key")
    return screen.getch()
sys.exit(curses.wrapper(ask))
""")
    terminal.expect("press a key")
    terminal.type("*")
    assert terminal.status() == ord("*")
    assert termios.tcgetattr(terminal.master)[3] & termios.ICANON


def test_resizing(terminal):
    terminal.run("""import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
print("ready")
while os.get_terminal_size(2).columns != 57:
    signal.sigwait([signal.SIGWINCH])
""")
    terminal.expect("ready")
    terminal.wait_for_supervision()
    terminal.resize(20, 57)
    assert terminal.status() == 0


def test_control_c_arrives_once(terminal):
    terminal.run("""import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
print("run is", os.getppid())
count = 0
while signal.sigwait([signal.SIGINT, signal.SIGUSR1]) == signal.SIGINT:
    count += 1
    print("interrupted")
sys.exit(count)
""")
    run = int(terminal.expect(r"run is (\d+)\r")[1])
    terminal.wait_for_supervision()
    terminal.type("\x03")
    terminal.expect("interrupted")
    os.kill(run, 10)  # passed on after any second SIGINT would have been
    assert terminal.status() == 1


def test_control_c_ends_the_job_quietly(terminal):
    terminal.run("import time; print('ready'); time.sleep(600)")
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("KeyboardInterrupt.*?\r\n")
    assert b"cudnnwatch" not in terminal.expect("(.*)(?=prompt> )")[1]
    assert terminal.status() == 130


def test_control_z_and_fg(terminal):
    terminal.run("import os, sys; print('job is', os.getpid()); sys.exit(int(input()))")
    job = int(terminal.expect(r"job is (\d+)\r")[1])
    for _ in range(2):
        terminal.type("\x1a")
        terminal.expect("Stopped.*prompt> ")
        assert state_of(job) == "T"
        terminal.type("fg\n")
        until(lambda: state_of(job) != "T")
    terminal.type("7\n")
    assert terminal.status() == 7


def test_a_hang_up_ends_the_job(tmp_path):
    terminal = Terminal(tmp_path)
    terminal.run("import time; print('ready'); time.sleep(600)")
    terminal.expect("ready")
    os.close(terminal.master)
    terminal.shell.wait(60)
    assert until(lambda: saved(tmp_path / "cudnnwatch-logs").get("signal")) == 1


@pytest.mark.parametrize("name", ["SIGSTOP", "SIGTSTP"])
def test_a_job_that_stops_itself_gives_the_shell_its_prompt(terminal, name):
    terminal.run(
        f"import os, signal; print('before'); os.kill(os.getpid(), signal.{name}); exit(7)"
    )
    terminal.expect("before.*Stopped.*prompt> ")
    terminal.type("fg\n")
    assert terminal.status() == 7


def test_run_goes_on_when_only_the_job_is_continued(terminal):
    terminal.run("import os; print('job is', os.getpid()); os.kill(os.getpid(), 19); exit(7)")
    job = int(terminal.expect(r"job is (\d+)\r")[1])
    terminal.expect("Stopped.*prompt> ")
    os.kill(job, signal.SIGCONT)
    assert until(lambda: saved(terminal.folder / "cudnnwatch-logs").get("status")) == 7


def test_a_prompt_that_turns_line_ends_off_after_each_result_does_not_drift(terminal):
    """Python 3.13's prompt does so, through stdin."""
    terminal.run("""import os, termios, time
cooked, raw = termios.tcgetattr(0), termios.tcgetattr(0)
raw[1] &= ~termios.OPOST
termios.tcsetattr(0, termios.TCSADRAIN, raw)
time.sleep(0.5)
for turn in range(300):
    termios.tcsetattr(0, termios.TCSADRAIN, cooked)
    os.write(1, b"a\\nb\\n")
    termios.tcsetattr(0, termios.TCSADRAIN, raw)
    time.sleep(0.002)
time.sleep(0.5)
os.write(1, b"raw\\nraw")
time.sleep(0.5)
termios.tcsetattr(0, termios.TCSADRAIN, cooked)
""")
    results, after = terminal.expect("(.*?)(raw.*)prompt> ").groups()
    assert re.sub(b"\r+", b"\r", results) == b"a\r\nb\r\n" * 300
    assert after == b"raw\nraw"


@pytest.mark.parametrize(("set_through", "read_through"), [(1, 0), (2, 0), (0, 1), (2, 2)])
def test_modes_hold_through_every_descriptor(terminal, set_through, read_through):
    """With no output after the change. A pager sets them, and reads its keys, through stderr."""
    terminal.run(f"""import os, termios, time, tty
before = termios.tcgetattr({set_through})
tty.setcbreak({set_through})
while termios.tcgetattr({read_through})[3] & termios.ICANON:
    time.sleep(0.01)
open("ready", "w").close()
key = os.read({read_through}, 1)
termios.tcsetattr({set_through}, termios.TCSANOW, before)
exit(key[0])
""")
    until((terminal.folder / "ready").exists)
    until(lambda: not termios.tcgetattr(terminal.master)[3] & termios.ICANON)
    terminal.type("*")
    assert terminal.status() == ord("*")
