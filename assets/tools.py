"""For `--tools`. Each public function is declared from its type hints and docstring."""


def get_weather(city: str) -> dict[str, str | int]:
    """Weather now (sample data).

    Args:
        city: The city.
    """
    return {"city": city, "sky": "fog", "temperature": 13}
