"""The project's own linters find what they are for, in a small tree with one fault planted."""

import sys

import pytest

from harness import ROOT, execute

CATALOGUE = "analyzer/knowledge/catalogue/index.def"
RULE = "analyzer/rules/oom.c"
TREE = {
    "common/status.h": "",
    "shim/trace.h": '#include "common/status.h"\n',
    "analyzer/base/clock.c": "long time(long *); long now(void) { return time(0); }\n",
    "analyzer/facts/facts.h": '#include "common/status.h"\n',
    "analyzer/facts/facts.c": '#include "analyzer/facts/facts.h"\n',
    "analyzer/readers/log.h": '#include "analyzer/facts/facts.h"\n',
    "analyzer/rules/say.h": "#define SAY(arena, name, ...) make(SENTENCE_##name, ##__VA_ARGS__)\n"
    "#define because(finding, name, ...) add(finding, SAY(0, name, ##__VA_ARGS__))\n"
    "#define propose(id) start(FINDING_##id)\n",
    "analyzer/rules/oom.h": '#include "analyzer/facts/facts.h"\n',
    RULE: '#include "analyzer/rules/oom.h"\n'
    '#if 0\nbecause(propose(LEAK), GREW, max(1, 2), "a, b");\n#endif\n',
    "analyzer/views/sentences.c": '#if 0\ntext_equals(form, "bytes")\n#endif\n',
    CATALOGUE: 'CAUSE(OOM, "oom", "OUT", "")\nFINDING(LEAK, "oom.leak", OOM, FIX_CODE, "it grew")\n'
    'SENTENCE(GREW, "it grew by {size:bytes}[ in {n} " "{n?step|steps}]")\n',
}


def complaints(folder, script, file=RULE, addition=""):
    for name, text in (TREE | {file: TREE.get(file, "") + addition + "\n"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for source in folder.rglob("*.c") if script == "lint_layers.py" else ():
        command = ["cc", "-I.", "-c", source, "-o", source.with_suffix(".o")]
        assert execute(command, cwd=folder).returncode == 0
    result = execute([sys.executable, "-B", ROOT / "scripts" / script, "."], cwd=folder)
    assert result.returncode == bool(result.stderr)
    return result.stderr.splitlines()


@pytest.mark.parametrize("script", ["lint_layers.py", "lint_catalogue.py"])
def test_a_sound_tree_passes(tmp_path, script):
    assert complaints(tmp_path, script) == []


@pytest.mark.parametrize(
    ("file", "addition", "complaint"),
    [
        (RULE, '#include "analyzer/readers/log.h"', "may not include"),
        (RULE, '#include "../readers/log.h"', "may not include"),
        (RULE, '#include "shim/trace.h"', "may not include"),
        ("shim/trace.h", '#include "analyzer/facts/facts.h"', "may not include"),
        ("analyzer/readers/log.h", '#include "analyzer/rules/oom.h"', "may not include"),
        ("analyzer/extra/file.h", "", "in no layer"),
        (RULE, 'int puts(const char *); void f(void) { puts(""); }', "uses puts"),
        (RULE, "long now(void); long f(void) { return now(); }", "base/clock uses time"),
    ],
)
def test_a_fault_in_the_layers(tmp_path, file, addition, complaint):
    [found] = complaints(tmp_path, "lint_layers.py", file, addition)
    assert complaint in found


def test_a_cycle_through_a_modules_c_file(tmp_path):
    (tmp_path / "analyzer/rules").mkdir(parents=True)
    (tmp_path / "analyzer/rules/memory.h").write_text('#include "analyzer/rules/oom.h"\n')
    [found] = complaints(tmp_path, "lint_layers.py", RULE, '#include "analyzer/rules/memory.h"')
    assert "cycle" in found


@pytest.mark.parametrize(
    ("file", "addition", "complaint"),
    [
        (RULE, "SAY(arena, GREW, 1);", "given 1 arguments"),
        (RULE, "because(finding, GREW, 1, 2, 3);", "given 3 arguments"),
        (CATALOGUE, 'SENTENCE(IDLE, "idle")', "IDLE is never used"),
        (CATALOGUE, 'FINDING(BIG, "oom.big", OOM, NONE, "")', "BIG is never used"),
        (CATALOGUE, 'SENTENCE(BAD, "[open")', "brackets"),
        (CATALOGUE, 'SENTENCE(BAD, "{open")', "braces"),
        (CATALOGUE, 'SENTENCE(BAD, "{n?one}")', "braces"),
        (CATALOGUE, 'SENTENCE(BAD, "{size:furlongs}")', "no form called furlongs"),
        (CATALOGUE, 'FINDING(TWIN, "oom.leak", OOM, NONE, "")', "not the only"),
        (CATALOGUE, 'FINDING(STRAY, "memory.leak", OOM, NONE, "")', "is not oom."),
    ],
)
def test_a_fault_in_the_catalogue(tmp_path, file, addition, complaint):
    found = complaints(tmp_path, "lint_catalogue.py", file, addition)
    assert any(complaint in line for line in found), found
