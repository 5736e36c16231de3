import dataclasses
import sys
import threading

import numpy as np
import pytest

from playground.chat.tools import Toolbox, declare, load_functions
from playground.conversation import FunctionCall, Tool
from playground.errors import PlaygroundError


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])

    def loaded(source):
        (tmp_path / "tools.py").write_text(source)
        return load_functions(tmp_path / "tools.py")

    return loaded


def answer(function):
    tool = Tool({"function": {"name": "f"}})
    return Toolbox(functions={"f": function}).answer(FunctionCall(name="f"), [tool], threading.Event()).response


def test_a_file_declares_its_own_public_functions(load):
    [ping] = load("from os.path import join\ndef _hidden(): ...\nclass A: ...\nasync def ping():\n    return 'pong'\n")
    assert answer(ping) == "pong"
    with pytest.raises(PlaygroundError, match="bare cannot be declared"):
        declare(*load("def bare(x): ..."))


def test_modules_beside_the_file_are_found_early_and_late(load, tmp_path):
    (tmp_path / "early_neighbour.py").write_text("def one(): return 1")
    (tmp_path / "late_neighbour.py").write_text("TWO = 2")
    [three] = load("from early_neighbour import one\ndef three():\n import late_neighbour as n; return one() + n.TWO")
    assert answer(three) == 3


def test_a_decorated_function_is_declared_or_refused_by_name(load):
    source = 'def twice(n: int):\n """Doubles.\n\n Args:\n  n: It.\n """\n return 2 * n'
    [plain] = load(source)
    for decorator in ("functools.lru_cache", "functools.cache", "functools.lru_cache(maxsize=2)"):
        [cached] = load(f"import functools\n@{decorator}\n{source}")
        assert declare(cached) == declare(plain)
    for decorator in ("(lambda f: lambda n: f(n))", "functools.partial"):
        with pytest.raises(PlaygroundError, match=r"twice .* its decorator"):
            load(f"import functools\n@{decorator}\n{source}")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"n": np.int64(3), "x": np.float32(0.5), "ok": np.bool_(True)}, {"n": 3, "x": 0.5, "ok": True}),
        (np.arange(2000).reshape(2, -1), [list(range(1000)), list(range(1000, 2000))]),
        ({np.int64(1): (np.float64(2.5), float("nan"))}, {"1": [2.5, "NaN"]}),
        (dataclasses.make_dataclass("Point", ["x"])(np.uint8(7)), {"x": 7}),
        ({4}, [4]),
        (range(3), "range(0, 3)"),
    ],
)
def test_a_result_keeps_its_numbers_and_all_its_items(value, expected):
    assert repr(answer(lambda: value)) == repr(expected)
