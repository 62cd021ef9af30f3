"""The man page and the bash completion, held against --help."""

import re
import shlex

import pytest

import harness
from install.installed import SYSTEM_PATH, succeed

MANUAL = harness.ROOT / "packaging/cudnnwatch.1"
COMMANDS = ["run", "report", "attach", "doctor", "diff", "clean"]


def help_section(heading, *command):
    text = succeed([harness.ANALYZER, *command, "--help"])
    return re.search(rf"^{heading}:\n((?:.+\n)+)", text, re.MULTILINE)[1]


def options_in(text, indent):
    """Each long option that begins a line, with the name of its value if it takes one."""
    pattern = rf"^ {{{indent}}}(?:-\w, )?(--[a-z-]+(?: [A-Z|]{{2,}}\b)?)"
    return set(re.findall(pattern, text, re.MULTILINE))


@pytest.fixture(scope="module")
def manual():
    result = harness.execute(["man", "--warnings", "-l", MANUAL], {"MANWIDTH": 2000, "LC_ALL": "C"})
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def manual_section(manual, heading):
    return re.search(rf"^ *{heading}\n((?:(?: {{4,}}.*)?\n)+)", manual, re.MULTILINE)[1]


def test_help_lists_the_commands():
    assert re.findall(r"^  (\w+)", help_section("Commands"), re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_manual_has_the_options_of_help_and_no_others(manual, command):
    documented = options_in(manual_section(manual, "".join(command) or "OPTIONS"), "4,7")
    assert documented | {"--help"} == options_in(help_section("Options", *command), 2)
    assert " ".join(["cudnnwatch", *command]) in help_section("Examples", *command)


def test_manual_has_every_setting(manual):
    sources = (path for part in ("shim", "analyzer") for path in (harness.ROOT / part).rglob("*.c"))
    read = r'(?:getenv|variable)\("(CUDNNWATCH_\w+)"'
    settings = {name for path in sources for name in re.findall(read, path.read_text())}
    assert set(re.findall(r"CUDNNWATCH_\w+", manual_section(manual, "ENVIRONMENT"))) == settings


def completions(line, folder=None):
    script = f"""
        source {shlex.quote(str(harness.ROOT / "packaging/cudnnwatch.bash"))}
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _cudnnwatch
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    command = ["bash", "-c", script, "-", "cudnnwatch", *line.split(" ")]
    output = succeed(command, {"PATH": f"{harness.BUILD}:{SYSTEM_PATH}"}, cwd=folder)
    return set(filter(None, output.splitlines()))


@pytest.mark.parametrize("command", COMMANDS)
def test_completion_offers_the_options_of_help(command):
    options = {option.split()[0] for option in options_in(help_section("Options", command), 2)}
    assert completions(f"{command} --") == options


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", set(COMMANDS)),
        ("d", {"doctor", "diff"}),
        ("clean --dry-run ", {"logs"}),
        ("--s", {"--shim-path"}),
        ("help a", {"attach"}),
        ("report ", {"logs", "a job.out"}),
        ("report --html a", {"a job.out"}),
        ("report --run ", set()),
        ("report --run 2 --js", {"--json"}),
        ("run --dir ", {"logs"}),
        ("run --dir logs --kill", {"--kill-on-stall"}),
        ("run --stall 5 cudnnwatc", {"cudnnwatch"}),
        ("run -- cudnnwatc", {"cudnnwatch"}),
        ("run -- python a", {"a job.out"}),
        ("run python --s", set()),
    ],
)
def test_completion_follows_the_line(tmp_path, line, expected):
    (tmp_path / "logs").mkdir()
    (tmp_path / "a job.out").touch()
    assert completions(line, tmp_path) == expected


def test_completion_offers_processes_to_attach():
    assert "1" in completions("attach 1")
