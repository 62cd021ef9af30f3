"""Prints docs/commands.md or the man page, from the program's own --help.

Usage, from the root: commands_page.py PROGRAM markdown|man
"""

import re
import subprocess
import sys
from dataclasses import dataclass

from catalogue import rows

PAGE_START = """# Commands and options

This is what `--help` prints, for the program and for each command.

<!-- `make docs` writes this page from those texts, which are in analyzer/commands/. -->"""

MAN_START = r""".\" `make docs` writes this page from the program's --help and its catalogue.
.TH CUDNNWATCH 1 "" cudnnwatch "User Commands"
.nh
.ad l
.SH NAME
cudnnwatch \- say why a GPU job died, or why it is stuck"""

MAN_END = """.SH SEE ALSO
.BR ld.so (8),
.BR nvidia\\-smi (1),
.BR strace (1).
The full manual is in
.I share/doc/cudnnwatch
under the same prefix as the program."""


@dataclass
class Help:
    usage: list[str]
    description: str
    sections: dict[str, str]
    exit_status: str

    def entries(self, heading: str) -> list[tuple[str, str]]:
        """Each starts two columns in, and its meaning follows after two spaces or a line's end."""
        found = re.findall(
            r"(?m)^  (\S.*?)(?:  +|\n {4,})(.*(?:\n {4,}.*)*)", self.sections[heading]
        )
        return [(term, " ".join(meaning.split())) for term, meaning in found]

    @property
    def examples(self) -> list[str]:
        return [line.strip() for line in self.sections["Examples"].splitlines()]


def read_help(*command: str) -> Help:
    text = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout
    usage, description, *rest = text.strip().split("\n\n")
    parts = [paragraph.partition(":\n") for paragraph in rest]
    return Help(
        [line.strip() for line in usage.removeprefix("Usage:").splitlines()],
        description,
        {heading: body for heading, _, body in parts if body},
        "".join(paragraph for paragraph, _, body in parts if not body),
    )


def shell_block(lines: list[str]) -> str:
    return "\n".join(["```sh", *lines, "```"])


def markdown_table(title: str, entries: list[tuple[str, str]]) -> str:
    cells = [(f"`{term}`", meaning) for term, meaning in entries]
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]
    return "\n".join([f"| {title} | meaning |", "|---|---|", *lines])


def markdown(program: Help, commands: dict[str, Help]) -> str:
    parts = [PAGE_START, markdown_table("option", program.entries("Options")), program.exit_status]
    for name, text in commands.items():
        parts += [f"## {name}", shell_block(text.usage), text.description]
        parts += [markdown_table("option", text.entries("Options")), shell_block(text.examples)]
        parts.append(text.exit_status)
    parts += ["## Environment", markdown_table("variable", program.entries("Environment"))]
    return "\n\n".join(filter(None, parts))


def roff(text: str) -> str:
    text = text.replace("\\", "\\e").replace("-", "\\-").replace("`", "")
    return re.sub(r"(?m)^(?=[.'])", r"\\&", text)


def roff_list(entries: list[tuple[str, str]]) -> list[str]:
    return [f".TP\n\\fB{roff(term)}\\fR\n{roff(meaning)}" for term, meaning in entries]


def roff_lines(lines: list[str]) -> list[str]:
    return [".nf", *map(roff, lines), ".fi"]


def man(program: Help, commands: dict[str, Help]) -> str:
    usage = [line for text in commands.values() for line in text.usage]
    parts = [MAN_START, ".SH SYNOPSIS", *roff_lines(usage), ".SH DESCRIPTION"]
    parts += [roff(program.description), ".SH OPTIONS", *roff_list(program.entries("Options"))]
    parts.append(".SH COMMANDS")
    for name, text in commands.items():
        parts += [f".SS {name}", roff(text.description), *roff_list(text.entries("Options"))]
        parts += [".PP", roff(text.exit_status)] if text.exit_status else []
    parts += [".SH CAUSES", *roff_list([(row.text(1), row.text(3)) for row in rows("CAUSE")])]
    parts += [".SH EXIT STATUS", roff(program.exit_status)]
    parts += [".SH ENVIRONMENT", *roff_list(program.entries("Environment"))]
    return "\n".join([*parts, ".SH EXAMPLES", *roff_lines(program.examples), MAN_END])


def main(path: str, form: str) -> None:
    program = read_help(path)
    commands = {name: read_help(path, name) for name, _ in program.entries("Commands")}
    print({"markdown": markdown, "man": man}[form](program, commands))


if __name__ == "__main__":
    main(*sys.argv[1:])
