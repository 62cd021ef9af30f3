"""The tarball of `make dist`, whose files are also the wheel's."""

import json
import re
import shutil
import zipfile

import pytest

import harness
from install import installed
from install.installed import SYSTEM_PATH, check_main_job, files_in, succeed

[GLIBC_2_17] = (harness.CACHE / "toolchain").glob("*/sysroot/lib64")
GLIBC_PARTS = ("ld-", "libc.", "libm.", "libdl.", "libpthread.", "librt.", "libutil.")
# Where a library's name does not begin with its project's.
PROJECTS = {"dw": "elfutils", "elf": "elfutils", "z": "zlib", "bz2": "bzip2"}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return installed.unpack_tarball(tmp_path_factory.mktemp("release"))


def binaries(tree):
    return [tree / "bin/cudnnwatch", *tree.glob("lib/**/*.so*")]


def needed(binary):
    return set(re.findall(r"\(NEEDED\).*\[(.*)\]", succeed(["readelf", "-d", binary])))


def test_tarball_works_wherever_it_is_put(tmp_path):
    """LD_PRELOAD cannot hold a space, and the command is reached through a link."""
    tree = installed.unpack_tarball(tmp_path).rename(tmp_path / "my tools")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/cudnnwatch").symlink_to(tree / "bin/cudnnwatch")
    script = f"export TMPDIR=$PWD; {installed.PRELOAD_THEN_REPORT}"
    check_main_job(tmp_path / "job", script, f"{tmp_path}/bin:{SYSTEM_PATH}")


def test_wheel_holds_the_same_files(tree):
    with zipfile.ZipFile(installed.built(".whl")) as wheel:
        data = f"cudnnwatch-{installed.VERSION}.data"
        for name in files_in(tree):
            place = name.replace("bin/", "scripts/") if name.startswith("bin/") else f"data/{name}"
            assert wheel.read(f"{data}/{place}") == (tree / name).read_bytes()


def test_nothing_is_needed_but_glibc_2_17(tree):
    bundled = {path.name for path in (tree / "lib/cudnnwatch").iterdir()}
    for binary in binaries(tree):
        allowed = set() if binary.name == "libcudnnwatch.so" else bundled
        assert [name for name in needed(binary) - allowed if not name.startswith(GLIBC_PARTS)] == []
        versions = re.findall(r"GLIBC_2\.(\d+)", succeed(["readelf", "--version-info", binary]))
        assert max(map(int, versions)) <= 17, binary


def test_a_musl_program_starts_under_the_releases_shim(tree, tmp_path):
    """Old glibc headers give it other imports than a local build has."""
    helper = tmp_path / "helper"
    succeed(["musl-gcc", "-o", helper, harness.ROOT / "tests/harm/musl_helper.c"])
    assert succeed([helper], {"LD_PRELOAD": tree / "lib/libcudnnwatch.so"}) == succeed([helper])


def test_no_search_path_leads_out_of_the_tree(tree):
    for binary in binaries(tree):
        for paths in re.findall(r"PATH\).*\[(.*)\]", succeed(["readelf", "-d", binary])):
            assert all(path.startswith("$ORIGIN") for path in paths.split(":")), binary


def test_a_clusters_library_path_does_not_replace_the_bundled_libraries(tree, tmp_path):
    for library in (tree / "lib/cudnnwatch").iterdir():
        (tmp_path / library.name).write_text("another version")
    version = succeed([tree / "bin/cudnnwatch", "--version"], {"LD_LIBRARY_PATH": tmp_path})
    assert version == f"cudnnwatch {installed.VERSION}\n"


def test_every_bundled_library_has_its_notice(tree):
    notices = tree / "share/doc/cudnnwatch/notices"
    listing = (notices / "README").read_text()
    folders = {path.name.removeprefix("lib"): path for path in notices.iterdir() if path.is_dir()}
    for library in (tree / "lib/cudnnwatch").iterdir():
        name = re.match(r"lib([a-z0-9]+)", library.name)[1]
        folder = folders.get(name) or folders[PROJECTS[name]]
        assert re.search(rf"^{folder.name} +\d", listing, re.MULTILINE)
        assert any(path.stat().st_size > 200 for path in folder.iterdir() if path.is_file())
    for name, words in [
        ("elfutils/COPYING-LGPLV3", "LESSER GENERAL PUBLIC LICENSE"),
        ("GPL-3", "Version 3, 29 June 2007"),
        ("GCC-RUNTIME-LIBRARY-EXCEPTION", "RUNTIME LIBRARY EXCEPTION"),
    ]:
        assert words in (notices / name).read_text()


def test_main_job_in_a_root_that_holds_only_glibc_2_17(tree, tmp_path):
    root = tmp_path / "root"
    shutil.copytree(tree, root / "opt")
    (root / "lib64").mkdir()
    for library in GLIBC_2_17.iterdir():
        if library.name.startswith(GLIBC_PARTS):
            shutil.copy(library, root / "lib64")
    assert (root / "lib64/ld-2.17.so").exists()
    (root / "lib").symlink_to("lib64")
    shutil.copytree(harness.BUILD / "portable/sim/lib", root / "sim")
    shutil.copy(harness.BUILD / "portable/sim/train", root)
    for folder in "proc", "dev", "tmp":
        (root / folder).mkdir()
    machine = {
        "LD_LIBRARY_PATH": "/sim",
        "SIM_GPUS": "Simulated RTX 2080 Ti:7.5:11G",
        "SIM_OTHERS": "0:20417:9770M",
    }

    def cudnnwatch(*arguments):
        enter = 'mount --rbind /proc proc && mount --rbind /dev dev && exec chroot . "$@"'
        command = [*installed.OWN_MOUNTS, "sh", "-c", enter, "-", "/opt/bin/cudnnwatch", *arguments]
        return harness.execute(command, machine | {"PATH": SYSTEM_PATH}, cwd=root)

    run = cudnnwatch("run", "--", "/train")
    assert run.returncode == 1, run.stderr
    for fact in "OUT OF GPU MEMORY", "pid 20417", "[128,256,56,56]", "choose_backward_algorithm":
        assert fact in run.stderr
    assert json.loads(cudnnwatch("report", "--json").stdout)["verdict"]["cause"] == "oom"
