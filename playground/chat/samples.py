"""The tools that ship with the playground."""

import ast
import operator
import zlib
from collections.abc import Callable
from datetime import datetime
from typing import Any

from playground.conversation import Tool

_SKIES = ("sunny", "cloudy", "rain", "fog", "windy", "snow")
_OPERATORS: dict[type[ast.AST], Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_LARGEST = 1e100


def get_weather(city: str) -> dict[str, Any]:
    """Weather now (sample data).

    Args:
        city: The city.
    """
    number = zlib.crc32(city.strip().casefold().encode())
    sky = _SKIES[number % len(_SKIES)]
    temperature = -(number // 7 % 6) if sky == "snow" else 4 + number // 7 % 27
    return {"city": city, "sky": sky, "source": "sample data", "temperature": temperature}


def calculate(expression: str) -> dict[str, Any]:
    """Does arithmetic.

    Args:
        expression: The sum.
    """
    spelt = expression.strip().replace("×", "*").replace("÷", "/").replace("^", "**")
    result = _evaluate(ast.parse(spelt, "expression", mode="eval").body)
    return {"result": int(result) if result == int(result) and abs(result) < 2**53 else result}


def get_time() -> dict[str, Any]:
    """The time now."""
    return {"time": datetime.now().astimezone().isoformat(timespec="seconds")}


def _evaluate(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            value: float = number
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_evaluate(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            first, second = _evaluate(left), _evaluate(right)
            if isinstance(op, ast.Pow) and abs(second) > 1000:
                raise ValueError("the exponent is too large")
            value = _OPERATORS[type(op)](first, second)
        case _:
            raise ValueError("only numbers, brackets and + - * / % ^ are understood")
    if isinstance(value, complex) or abs(value) > _LARGEST:
        raise ValueError("the result is too large, or not a real number")
    return value


def _declaration(name: str, description: str, /, **texts: str) -> Tool:
    properties = {key: {"type": "string", "description": about} for key, about in texts.items()}
    parameters = {"type": "object", "properties": properties} | ({"required": list(texts)} if texts else {})
    return Tool({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})


# What transformers' `get_json_schema` makes of them. Asking it would import torch, at every start of the page.
DECLARATIONS: dict[Callable[..., Any], Tool] = {
    get_weather: _declaration("get_weather", "Weather now (sample data).", city="The city."),
    calculate: _declaration("calculate", "Does arithmetic.", expression="The sum."),
    get_time: _declaration("get_time", "The time now."),
}
SAMPLES = tuple(DECLARATIONS)
