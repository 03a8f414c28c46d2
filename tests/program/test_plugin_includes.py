"""Which files of plugins/ may include which."""

import re

from program import ROOT

PLUGINS = ROOT / "plugins"
SOURCES = sorted(path for path in PLUGINS.rglob("*") if path.suffix in (".cpp", ".hpp", ".cu", ".cuh"))


def includes(path):
    return re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', path.read_text(), re.MULTILINE)


def test_a_file_includes_only_its_own_folder_and_lib():
    """So no stage folder includes another, and lib/ includes none."""
    assert len(SOURCES) > 100
    wrong = [
        (str(path), name)
        for path in SOURCES
        for bracket, name in includes(path)
        if (bracket == '"' or (PLUGINS / name).is_file())
        and (
            name.split("/")[0] not in ("lib", path.relative_to(PLUGINS).parts[0])
            or ".." in name
            or not (PLUGINS / name).is_file()
        )
    ]
    assert wrong == []


def test_of_the_framework_only_the_public_headers_are_included():
    wrong = [
        (str(path), name)
        for path in SOURCES
        for _, name in includes(path)
        if (ROOT / "framework" / name).is_file() or "framework/" in name
    ]
    assert wrong == []


def test_the_dsp_algorithms_need_no_stage():
    stage_headers = {f"millrace/{name}.hpp" for name in ("stage", "stage/setup", "stage/block", "stage/description")}

    def reached(path, seen):
        for _, name in includes(path):
            if name not in seen:
                seen.add(name)
                for root in PLUGINS, ROOT / "framework/include":
                    if (root / name).is_file():
                        reached(root / name, seen)
        return seen

    algorithms = [path for path in SOURCES if path.is_relative_to(PLUGINS / "lib/dsp")]
    assert len(algorithms) > 20
    assert [str(path) for path in algorithms if reached(path, set()) & stage_headers] == []
