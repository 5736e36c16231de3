"""More wording for the last part of training: looser questions, and system texts that only look like "be brief"."""

# ruff: noqa: E501 (a pattern reads best on one line)
from scripts.pocket.wording import TRAINING, Garbled

_LEAD = (
    "(I'm wondering about|I was asking about|I'm curious about|We are worried about|Any news on|Fetch|Pull up|Describe"
    "|Would you mind finding|I need an update on|Remind me of|Quickly check|Let's see|Have you heard about|Bring me"
    "|What do you know about|Do me a favour and get|I keep forgetting|Kindly report|Can I have|Go and look up)"
)
_SKY = "(weather|weather|weather|forecast|temperature|conditions|weather conditions|skies|sky|climate|outlook)"
_LATER = (
    "(soon|later|next week|on business|for work|tomorrow|this weekend|shortly|again|by train|with my family|at noon"
    "|today|these days|lately|just now|at present|then|though|overnight|for a holiday|until spring|instead|as well)"
)
_FEEL = (
    "(chilly|humid|stormy|rainy|mild|frosty|icy|breezy|muggy|overcast|drizzling|pouring|cool|boiling|grey|clear|bright"
    "|raining|snowing|sunny|cold|hot|warm)"
)
_MANNER = (
    "(politely|kindly|clearly|honestly|calmly|formally|precisely|patiently|warmly|accurately|gently|nicely|simply"
    "|truthfully|cheerfully|directly|respectfully|in French|in rhyme|in plain text|in full sentences|with care)"
)
_DUTY = (
    "(cite your sources|give examples|avoid jargon|stay on topic|use metric units|admit mistakes|check the facts"
    "|ask before you act|keep a friendly tone|make no promises|do not swear|be precise|keep secrets|use lists)"
)
_ROLE = (
    "(librarian|wizard|chef|doctor|lawyer|historian|coach|guide|critic|scientist|clerk|poet|detective|sailor|nurse"
    "|programmer|support agent|butler|farmer|knight|professor|translator|editor|comedian|banker|mechanic)"
)
_MORE = {
    "weather": [
        *[f"{_LEAD} the {_SKY} (in|in|for|at) {{city}}(|| {_LATER})(.|?|)"] * 3,
        f"(What|How) (is|are) the {_SKY}(| like| looking| doing) (in|over) {{city}}(|| {_LATER})?",
        f"(Is it|Has it been|Was it|Does it get|Might it be|How|Will it stay) {_FEEL} in {{city}}(|| {_LATER})?",
        *[f"(Heading to|Off to|Flying to|I'm driving to|We land in|Travelling to|I will be in|Visiting) {{city}}(| {_LATER}| {_LATER})"
          f"(,|.|:| and| so) ((how's|how is|what's|tell me|check) the {_SKY}|is it {_FEEL})(| there)?"] * 2,
        f"{{city}}(:|,| -|) {_SKY}(| update| report| check| info)(| please| {_LATER})(|?)",
    ],
    "system": [
        *[f"(Respond|Reply|Answer|Speak|Write|Talk|Always reply|Please behave|Treat people) {_MANNER}(.|, and {_DUTY}.| and {_MANNER}.)"] * 2,
        f"(You are|Act as|Pretend to be|You play|Behave like|You work as|Imagine you are) a (|grumpy |wise |busy |witty |strict |retired ){_ROLE}(.| at a {_ROLE}'s office.| in a small town.|. Always {_DUTY}.)",
        f"(Always|Please|You must|Remember to|Try to|You should) {_DUTY}(.|, and {_DUTY}.)",
        "(Du bist ein hilfreicher Helfer|Tu es un assistant utile|Eres un asistente amable|Sei un bravo assistente|Je bent een assistent).",
    ],
}  # fmt: skip
WIDER = Garbled(
    patterns={topic: patterns + _MORE.get(topic, []) for topic, patterns in TRAINING.patterns.items()},
    cities=TRAINING.cities,
)
