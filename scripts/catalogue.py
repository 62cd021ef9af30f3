"""Reads analyzer/knowledge/catalogue/. Run from the root, it prints docs/findings.md."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path("analyzer/knowledge/catalogue")
TOKEN = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|##|\S""", re.S)
DEFINE = re.compile(r"(?m)^#\s*define (?:.*\\\n)*.*")

PAGE_START = """# Causes and findings

Every [verdict](verdicts.md) has one cause, and below it one finding, which says more closely what
was found. They are `verdict.cause` and `verdict.finding` in the JSON. A finding's id keeps its
meaning from release to release, so a script can test it; new ones may be added. The action in the
tables is the usual one: a verdict that is in doubt may give `investigate`.

<!-- `make docs` writes this page from analyzer/knowledge/catalogue/. -->"""


@dataclass
class Call:
    """Of a function or a macro. Each argument is a list of tokens."""

    name: str
    arguments: list[list[str]]
    place: str

    def word(self, index: int) -> str:
        return "".join(self.arguments[index])

    def text(self, index: int) -> str:
        """An argument that is made of string literals."""
        return re.sub(r"\\(.)", r"\1", "".join(token[1:-1] for token in self.arguments[index]))


def tokens_of(code: str) -> list[re.Match[str]]:
    return [token for token in TOKEN.finditer(code) if not token[0].startswith(("/*", "//"))]


def arguments_from(tokens: list[str], start: int) -> list[list[str]]:
    arguments: list[list[str]] = [[]]
    depth = 0
    for index in range(start, len(tokens)):
        token = tokens[index]
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth < 0:
            break
        if depth == 0 and token == ",":
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def calls_in(code: str, file: Path) -> Iterator[Call]:
    matches = tokens_of(code)
    tokens = [match[0] for match in matches]
    for index, name in enumerate(tokens[:-1]):
        if name.isidentifier() and tokens[index + 1] == "(":
            line = code.count("\n", 0, matches[index].start()) + 1
            yield Call(name, arguments_from(tokens, index + 2), f"{file}:{line}")


def without_defines(code: str) -> str:
    return DEFINE.sub(lambda define: "\n" * define[0].count("\n"), code)


def table_rows(file: Path, *kinds: str) -> list[Call]:
    code = without_defines(file.read_text("utf-8"))
    return [call for call in calls_in(code, file) if call.name in kinds]


def rows(kind: str) -> list[Call]:
    """The CAUSE, FINDING, SENTENCE or STEP rows."""
    return [row for file in sorted(FOLDER.rglob("*.def")) for row in table_rows(file, kind)]


def findings_page() -> str:
    causes = {row.word(0): row.text(1) for row in rows("CAUSE")}
    groups: dict[str, list[str]] = {name: [] for name in causes.values()}
    for row in rows("FINDING"):
        action = row.word(3).lower().replace("_", "-")
        cells = f"`{row.text(1)}`", f"`{causes[row.word(2)]}`", f"`{action}`", row.text(4)
        groups.setdefault(row.text(1).split(".")[0], []).append(f"| {' | '.join(cells)} |")
    heading = ["| finding | cause | action | meaning |", "|---|---|---|---|"]
    tables = (
        f"## {name}\n\n" + "\n".join(heading + lines) for name, lines in groups.items() if lines
    )
    meanings = [f"| `{row.text(1)}` | {row.text(2)} | {row.text(3)} |" for row in rows("CAUSE")]
    defined = "\n".join(
        ["## Causes\n", "| cause | headline | meaning |", "|---|---|---|", *meanings]
    )
    return "\n\n".join([PAGE_START, defined, *tables])


if __name__ == "__main__":
    print(findings_page())
