"""Run from the root, it prints docs/errors.md from the tables that `report` itself reads."""

import re
from pathlib import Path

from catalogue import rows, table_rows

SYMPTOMS = Path("analyzer/knowledge/symptoms.def")
STATUSES = Path("common/statuses.def")
PHRASES = Path("analyzer/knowledge/phrases.def")

PAGE_START = """# Look up an error

Search this page for a few words of your error. It gives the causes that such an error usually has,
the commonest first; [the causes](findings.md#causes) are defined with the findings. The order is a
judgement from public reports, and no measured frequency.

`cudnnwatch report train.log` does better than this page, since it [reads the whole log](logs.md):
the first error, the GPU, the versions, and whether the job went on. Common words, such as "out of
memory", count there only if the line is about the GPU.

<!-- `make docs` writes this page from analyzer/knowledge/ and common/statuses.def. -->"""

# symptoms.def shortens these.
CAUSE_CONSTANTS = {
    "ARCH": "ARCH_MISMATCH",
    "DRIVER": "DRIVER_FAULT",
    "INDEX": "BAD_INDEX",
    "KERNEL": "KERNEL_FAULT",
    "LIBRARY": "LIBRARY_MISMATCH",
    "NETWORK": "NETWORK_FAULT",
    "PARAM": "BAD_PARAM",
    "RANKS": "COLLECTIVE_MISMATCH",
}


def as_code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def table(heading: str, columns: str, cells: dict[str, str]) -> str:
    keys = sorted(cells, key=lambda key: re.sub(r"^\W+", "", key).casefold())
    pairs = [(as_code(key), cells[key]) for key in keys]
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in pair) + " |" for pair in pairs]
    return "\n".join([f"## {heading}\n", columns, "|---|---|", *lines])


def errors_page() -> str:
    names = {row.word(0): row.text(1) for row in rows("CAUSE")}
    sentences = {row.word(0): row.text(1) for row in rows("SENTENCE")}
    steps = {names[row.word(0)]: sentences[row.word(1)] for row in rows("STEP")}

    causes = {"HARMLESS": "no failure by itself: look for another error near it"}
    for row in table_rows(SYMPTOMS, "SYMPTOM"):
        usual = [row.word(index) for index in range(3, len(row.arguments))]
        if usual != ["NONE"]:
            causes[row.word(0)] = ", ".join(names[CAUSE_CONSTANTS.get(c, c)] for c in usual)

    symptoms = {row.word(2): row.word(3) for row in table_rows(STATUSES, "STATUS")}
    statuses = {
        status: causes[symptom]
        for status, symptom in symptoms.items()
        if symptom not in ("OTHER", "HARMLESS")
    }
    messages = {}
    for row in table_rows(PHRASES, "MEANS", "SHOWS"):
        symptom = symptoms[row.word(1)] if row.name == "MEANS" else row.word(1)
        if symptom in causes:
            messages[row.text(0).removesuffix("*").strip()] = causes[symptom]

    return "\n\n".join(
        [
            PAGE_START,
            table("Telling the causes apart", "| cause | the step that decides it |", steps),
            table("Statuses", "| status | usual causes |", statuses),
            table("Messages", "| the error holds the words | usual causes |", messages),
        ]
    )


if __name__ == "__main__":
    print(errors_page())
