"""Data flows one way, and the heavy libraries load only where they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import playground
from tests import reference
from tests.serving import ROOT

# Each may import itself and those on earlier lines.
LAYERS = [
    ["errors"],
    ["limits", "caching", "memory", "alignment", "workers", "json_schema"],
    ["syntax"],
    ["conversation"],
    ["reading"],
    ["checkpoint"],
    ["prompt"],
    ["exports"],
    ["engines"],
    ["checks"],
    ["chat", "training"],
    ["attribution", "experiments", "lessons", "traffic"],
    ["notebook"],
    ["api"],
    ["results"],
    ["ui"],
    ["cli", "__init__"],
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(playground.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            base = [node.module] if isinstance(node, ast.ImportFrom) else []
            yield from (".".join([*base, alias.name]).split(".") for alias in node.names)


def test_imports_point_one_way():
    wrong = [
        f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}"
        for path in PACKAGE.rglob("*.py")
        for own in [path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for name in imported(path)
        if (name[0] == "playground" and name[1] != own and LEVELS[name[1]] >= LEVELS[own])
        or (name[0] == "gradio" and own != "ui")
    ]
    assert not wrong


def test_inspecting_text_loads_neither_torch_nor_gradio():
    script = (
        "import playground, sys; messages = [{'role': 'user', 'content': 'Hi'}];"
        "playground.render(messages, model=sys.argv[1]); playground.check(messages, model=sys.argv[1]);"
        "print(*{'torch', 'gradio'} & set(sys.modules));"
        "from tests.serving import serving; from scripts.client import Tab, card, desk\n"
        "with serving(model=sys.argv[1]) as url:\n"
        " tab = Tab(url); tools = [each['tool'] for each in tab.call('boot')['functions']]\n"
        " for route in 'model', 'stream', 'review': tab.call(route, desk=desk(card('Hi'), tools=tools))\n"
        "print(*{'torch'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script, reference.folder()], text=True, cwd=ROOT).strip()
