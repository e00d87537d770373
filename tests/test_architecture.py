"""What docs/architecture.md promises, beside the layers that import-linter holds."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
PACKAGES = ("podgrid", "engine/podgrid_engine", "tui/podgrid_tui", "themes/podgrid_themes")
PAGE = (ROOT / "docs/architecture.md").read_text()


def files():
    return [path for package in PACKAGES for path in (ROOT / package).rglob("*")]


def test_no_modules_import_each_other_in_a_circle():
    """Imports within functions and those for type checking count too."""
    graph = grimp.build_graph(*(Path(each).name for each in PACKAGES), cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
    assert "podgrid_engine.session" in TopologicalSorter(imports).static_order()


def test_no_package_holds_a_link():
    assert [path for path in files() if path.is_symlink()] == []


def test_no_two_classes_share_a_name():
    modules = (ast.parse(path.read_text()) for path in files() if path.suffix == ".py")
    names = Counter(n.name for each in modules for n in each.body if isinstance(n, ast.ClassDef))
    # The public API has its own, smaller Finding.
    assert {name: count for name, count in names.items() if count > 1} == {"Finding": 2}


def test_every_file_that_the_page_names_exists():
    known = [path.as_posix() for path in (*files(), *ROOT.glob("[dst]*/**/*"))]
    named = re.findall(r"`([\w/]+(?:\.py|\.yaml|/))`", PAGE)
    assert len(named) > 20
    assert [n for n in named if not any(f"/{n}" in f"{path}/" for path in known)] == []


def test_the_example_of_a_plugin_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    assert len(names["session"].placement.unplaced) == 3
