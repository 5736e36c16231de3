"""The tools that conversations declare, and the results that they, or a user typing, give."""

from random import Random
from typing import Any

from transformers.utils.chat_template_utils import get_json_schema

from playground.chat import samples
from scripts.pocket.patterns import Wording, expand

Json = dict[str, Any]


def _declaration(name: str, description: str, /, **fields: Json) -> Json:
    parameters = {"type": "object", "properties": fields, "required": list(fields)[:1]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _text(description: str, **more: Any) -> Json:
    return {"type": "string", "description": description, **more}


_SAMPLES = {tool.__name__: get_json_schema(tool) for tool in samples.SAMPLES}
# The weather tools that the model knows, each with its argument. The last two are named as in Google's guide.
WEATHER = {"get_weather": "city", "get_current_weather": "location", "get_current_temperature": "location"}
SKIES = "(sunny|cloudy|rain|fog|windy|snow|clear|rainy|overcast|hail|storm|drizzle|partly cloudy|light rain|Sunny)"
_ERRORS = "(division by zero|the service is down|unknown city|timed out|ValueError: invalid syntax|not found|404)"


def declare(rng: Random, wording: Wording, needed: str | None = None) -> dict[str, Json]:
    """Some tools by name, in any order, with at most one for the weather."""
    chances = {"get_weather": 0.7, "calculate": 0.55, "get_time": 0.35}
    tools = {name: _SAMPLES[name] for name, chance in chances.items() if name == needed or rng.random() < chance}
    if needed in ("get_current_weather", "get_current_temperature") or (not needed and rng.random() < 0.15):
        name = needed or rng.choice(list(WEATHER)[1:])
        fields = {
            "location": _text(
                expand(rng, '(The city|A place)(| name| and state)(.|, e.g. San Francisco|, e.g. "Tokyo, JP")')
            )
        }
        if rng.random() < 0.3:
            fields["unit"] = _text("The unit to return the temperature in.", enum=["celsius", "fahrenheit"])
        about = expand(rng, "(Gets|Returns) the current (weather|temperature) (in|for) a (|given )(location|city).")
        tools.pop("get_weather", None)
        tools[name] = _declaration(name, about, **fields)
    if rng.random() < 0.12:
        name = expand(rng, "(get|find|send|search|book|list)_(mail|stock|news|user|flight|page|price)")
        field = expand(rng, "(query|id|text|city|name)")
        tools[name] = _declaration(name, wording.say(rng, "system")[:30], **{field: _text(f"The {field}.")})
    return dict(rng.sample(list(tools.items()), len(tools)))


def weather_result(rng: Random, wording: Wording, city: str) -> tuple[Any, str]:
    """A result, and the answer that follows from it."""
    degrees = rng.choice([rng.randint(-9, 35), rng.randint(-40, 120), round(rng.uniform(-9, 40), 1)])
    sky = expand(rng, SKIES) if rng.random() < 0.75 else wording.city(rng).lower()
    kind = rng.random()
    if kind < 0.3:
        result = samples.get_weather(city)
        if rng.random() < 0.5:
            result |= {"sky": sky, "temperature": degrees}
        return result, f"Weather in {city}: {result['temperature']} degrees, {result['sky']}."
    if kind > 0.8:
        return other_result(rng, rng.choice([degrees, sky, f"{sky}, {degrees} degrees", f"{degrees} and {sky}"]))
    result, facts = {}, []
    if kind < 0.75:
        result[rng.choice(["temperature"] * 4 + ["temp"])] = str(degrees) if rng.random() < 0.1 else degrees
        facts.append(f"{degrees} degrees")
    if kind > 0.38:
        result[rng.choice(["sky", "sky", "sky", "weather", "weather", "condition", "conditions"])] = sky
        facts.append(sky)
    extras = {
        "city": city,
        "location": city,
        "unit": "celsius",
        "humidity": rng.randrange(99),
        "wind": rng.randrange(40),
    }
    result |= {key: value for key, value in extras.items() if rng.random() < 0.08}
    return result, f"Weather in {city}: {', '.join(facts)}."


def calculator_result(rng: Random, expression: str) -> tuple[Any, str]:
    try:
        value = samples.calculate(expression)["result"]
    except (ArithmeticError, ValueError) as error:
        return _failure(str(error))
    if rng.random() < 0.3:  # A typed result need not be right, and the answer must follow it all the same.
        value = rng.randrange(10 ** rng.randint(1, 7))
    return other_result(rng, value) if rng.random() < 0.3 else _reading({"result": value}, value)


def time_result(rng: Random) -> tuple[Any, str]:
    date = f"{rng.randint(2025, 2039)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
    clock = f"{rng.randrange(24):02}:{rng.randrange(60):02}"
    moment = f"{date}T{clock}:{rng.randrange(60):02}{rng.choice([0, rng.randint(-11, 12)]):+03}:00"
    return other_result(rng, clock) if rng.random() < 0.2 else _reading({"time": moment}, moment)


def other_result(rng: Random, value: Any) -> tuple[Any, str]:
    if rng.random() < 0.25:
        return _failure(expand(rng, _ERRORS))
    return _reading(rng.choice([str(value), str(value), value, {rng.choice(["result", "answer"]): value}]), value)


def _reading(result: Any, value: Any) -> tuple[Any, str]:
    return result, f"The result is {value}."


def _failure(message: str) -> tuple[Any, str]:
    return {"error": message}, "The tool failed, so I cannot tell you."
