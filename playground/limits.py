"""Every limit on input, each set above real use."""

from playground.errors import PlaygroundError

MAX_TOKENS = 2_000_000
MAX_CHARACTERS = 16_000_000
MAX_MESSAGES = 10_000
MAX_TOOLS = 2_000
MAX_NESTING = 64
MAX_FILE_BYTES = 500_000_000
MAX_PIXELS = 250_000_000
MAX_AUDIO_SECONDS = 3_600
MAX_LINK_CHARACTERS = 1_000_000
LINK_MEDIA_BYTES = 24_000
MAX_TEMPLATE_CHARACTERS = 200_000
TEMPLATE_SECONDS = 20
TEMPLATE_BYTES = 1_000_000_000
TOOL_SECONDS = 30


def refuse_above(amount: float, limit: float, what: str) -> None:
    if amount > limit:
        raise PlaygroundError(f"Too many {what}: {amount:,.0f}, and the limit is {limit:,.0f}.")
