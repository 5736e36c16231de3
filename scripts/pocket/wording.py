"""How users say things in the training conversations. In a pattern, `(a|b)` is a choice and `{name}` a field."""

# ruff: noqa: E501 (a pattern reads best on one line)
import re
import string
from dataclasses import dataclass
from random import Random

from playground.chat.phrases import THINK_BRIEFLY
from scripts.pocket import vocabulary


def expand(rng: Random, pattern: str) -> str:
    while choice := re.search(r"\(([^()]*\|[^()]*)\)", pattern):
        pattern = pattern[: choice.start()] + rng.choice(choice[1].split("|")) + pattern[choice.end() :]
    return pattern


@dataclass(frozen=True, kw_only=True)
class Wording:
    patterns: dict[str, list[str]]
    cities: list[str]

    def say(self, rng: Random, topic: str, **fields: str) -> str:
        return expand(rng, rng.choice(self.patterns[topic])).format(**fields)

    def city(self, rng: Random) -> str:
        return rng.choice(self.cities)


class Garbled(Wording):
    """Adds words, mostly invented, so that the model learns what to ignore and copies names that it cannot know."""

    def say(self, rng: Random, topic: str, **fields: str) -> str:
        if topic in ("other", "system") and rng.random() < 0.4:
            return self._nonsense(rng)
        words = []
        rate = rng.choice([0, 0.1, 0.25])
        for word in expand(rng, rng.choice(self.patterns[topic])).split(" "):
            if rng.random() < rate:
                words.append(_word(rng))
            if word.lower() in _FILLERS.split() and rng.random() < rate:
                word = _word(rng).capitalize() if word.istitle() else _word(rng)
            words.append(word)
        text = " ".join(words)
        if topic not in ("briefly", "system"):
            if rng.random() < 0.3:
                text = text.rstrip("?.") + expand(rng, _ENDING).format(word=_word(rng), more=_word(rng))
            if rng.random() < 0.3:
                lead = expand(rng, _OPENING).format(word=_word(rng).capitalize(), more=_word(rng))
                text = lead + (text[0].lower() + text[1:] if rng.random() < 0.6 else text)
        return (text.lower() if rng.random() < 0.12 else text).format(**fields)

    def city(self, rng: Random) -> str:
        if rng.random() < 0.2:
            name = super().city(rng)
        else:
            names = [_invented(rng).capitalize() for _ in range(rng.choice([1, 1, 1, 1, 1, 2, 2, 3]))]
            name = rng.choice([" "] * 8 + ["-", " de ", ", "]).join(names)
        return name.lower() if rng.random() < 0.08 else name

    def _nonsense(self, rng: Random) -> str:
        if rng.random() < 0.25:
            first, last = rng.choice(_SCRIPTS)
            words = ["".join(chr(rng.randint(first, last)) for _ in range(rng.randint(1, 4))) for _ in range(3)]
            return " ".join(words[: rng.randint(1, 3)]) + rng.choice(["", "?", "."])
        words = [_word(rng) for _ in range(rng.choice([1, 2, 3, 5, 8, 12, 20]))]
        for _ in range(rng.randint(0, 3)):
            extra = [self.city(rng), str(rng.randrange(rng.choice([10, 100, 3000]))), rng.choice(string.punctuation)]
            words.insert(rng.randrange(len(words) + 1), rng.choice([*extra, f"in {extra[0]}", "\n"]))
        text = " ".join(words)
        return text[0].upper() + text[1:] + rng.choice(["", "?", "?", ".", "!"])


def _word(rng: Random) -> str:
    return rng.choice(_COMMON) if rng.random() < 0.7 else _invented(rng)


def _invented(rng: Random) -> str:
    pieces = []
    for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4])):
        kind = rng.random()
        if kind < 0.2:
            pieces.append(rng.choice(_KNOWN)[: rng.randint(2, 4)])
        elif kind < 0.23:
            pieces.append(rng.choice(string.ascii_lowercase) + rng.choice("áãäåçéèíñóöøúüłńšž"))
        elif kind < 0.33 and pieces:
            pieces.append(rng.choice(pieces))  # Repeats are what copying stumbles on.
        else:
            letter = rng.choice(string.ascii_lowercase + "bcdghklmnprst")
            pieces.append(letter + rng.choice("aaeeiioouy") + rng.choice(["", "", "", letter, *"nrlsmtkgaeiuh"]))
    return "".join(pieces)


_KNOWN = vocabulary.WORDS.split()
_SCRIPTS = [
    (0xE0, 0xFF), (0x3B1, 0x3C9), (0x410, 0x44F), (0x5D0, 0x5EA), (0x627, 0x64A), (0x905, 0x939), (0xE01, 0xE2E),
    (0x3041, 0x30F6), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3), (0x1F300, 0x1F64F),
]  # fmt: skip
_FILLERS = "what what's how how's is the tell me give can could you i like please get check find show it do"
_OPENING = (
    "(Hi|Hello|Hey|Hey there|Thanks|OK|Okay|So|Now|And|Next|Great|Sorry|Good morning|Hi Gemma|Quick question|Question"
    "|One more|I wonder|I am curious|Help me|Please|Also|{word}|{word}|{word} {more}|{word} {more}|I {more} a {more})"
    "(,|,|.|!|:|) "
)
_ENDING = "(||?|??|!| ?|, please?| please|, thanks.|? Thanks!| for me?| {word}?|, {word}.|? I {word} {more}.|. {word})"
_EVERYDAY = """
the a an and or of to on at from by with as is are was be it its this that there you your me my we do does can could
will would have has not no so if then now what which how who why about out up one only like please tell give get know
need want see hear say ask use look check find work help write name show answer question just really again today
quickly exactly actually maybe still very much many some any all good new old big small long right left over under
here when where going doing make take come go been being were had did should might must also even well back after
before because people friend mother teacher school house dog cat bird tree river water food book story poem song game
music film car train road world country language history science computer program code letter word page money job life
day night week year morning evening idea thing way kind part place home family child city picture colour shape sound
tone number tool read play run walk eat drink sleep sing learn explain describe translate recommend imagine remember
mean say try keep happy sad funny simple easy hard best favourite different important possible true wrong early late
trip visit plan
"""
_COMMON = _EVERYDAY.split()

_ASK = (
    "(What is|What's|what is|Whats|Tell me|Give me|Can you tell me|Could you give me|I want to know|I need|Do you know"
    "|Find|Show me|Please tell me|I would like|I'd like to know|Let me know|Get|Check|Can you check|Look up|Report)"
)
_SKY = (
    "(weather|weather|weather|temperature|forecast|weather forecast|weather report|current weather|current temperature)"
)
_WHEN = "(||| today| now| right now| at the moment| tomorrow| this morning| tonight| this week| currently| outside)"
_FEEL = "(raining|snowing|sunny|cloudy|windy|foggy|cold|hot|warm|freezing|wet|dry|going to rain|going to snow|nice out)"
_TOPIC = (
    "(a joke|a story|a poem about the sea|the capital of France|the meaning of life|your name|a recipe for pancakes"
    "|the best way to learn Python|the tallest mountain|photosynthesis|a haiku|the plot of Hamlet|a prime number"
    "|the population of Tokyo|a good restaurant in Rome|the history of London|a hotel in New York|the speed of light"
    "|3 facts about Mars|the top 10 films of 1999|an email to my boss|the difference between cats and dogs|a token"
    "|the water formula|quantum physics|the news|the way to Berlin|a list of 5 fruits and 2 vegetables|machine learning)"
)

TRAINING = Garbled(
    patterns={
        "arithmetic": [
            "(What is|What's) {sum}?",
            _ASK + " (||the result of |the answer to |the value of |the total of ){sum}(?|.|)",
            "(Calculate|Compute|Work out|Solve|Evaluate|Do|Try|Figure out|Answer|Please calculate|Now) {sum}(.|)",
            "(Can|Could|Would|Will) you (calculate|compute|work out|solve|do|help me with|figure out) {sum}?",
            "{sum}(||?| =| = ?|=| is what?| equals?| equals what?| makes how much?)",
            "(How much is|How much does|What does|What do I get for|What about|How about|And) {sum}(| make| equal| come to)?",
            "(Use the calculator|Use a tool|A sum|My homework|Solve this|Maths|Math problem|Here is one)(:|.| for) {sum}",
            "(What is|Solve|Calculate) {sum}(?|.) (Show your work|Think step by step|Explain|Use the tool|Just answer).",
            "(I am stuck on|I can't do|I need help with|Tell me what|Do you know what) {sum}(| is)(.|?)",
        ],
        "+": [
            "(Add|Please add|Can you add|Add up|Add together|Sum|What if I add) {a} (and|to) {b}(.|?|| together.)",
            _ASK + " the (sum|total) of {a} and {b}(?|.)",
        ],
        "-": [
            "(Subtract|Take|Take away|Please subtract|Can you subtract|What if I take) {b} (from|from|away from) {a}(.|?|)"
        ],
        "*": ["(Multiply|Please multiply|Can you multiply) {a} (by|and|with) {b}(.|?|)", _ASK + " the product of {a} and {b}?"],
        "/": ["(Divide|Please divide|Can you divide) {a} by {b}(.|?|)"],
        "weather": [
            f"(What is|What's|How is|How's) the {_SKY} (|like )in {{city}}{_WHEN}?",
            f"{_ASK} the {_SKY}{_WHEN} (in|in|for|at|of|around|over in|near) {{city}}{_WHEN}(?|.)",
            f"{_ASK} (what|how) the {_SKY} (is|is like|looks like|will be|is doing) in {{city}}{_WHEN}(?|.)",
            f"{_ASK} (what|how) the {_SKY} in {{city}} (is|is like|looks like|will be){_WHEN}(?|.)",
            f"(Is it|Is it|Will it be|Do you know if it is|Check whether it's|Tell me if it is) {_FEEL} in {{city}}{_WHEN}?",
            f"(How (hot|cold|warm|windy) is it|How many degrees is it|Will it (rain|snow)|Any rain) in {{city}}{_WHEN}?",
            f"(Do I need|Should I (take|bring|pack)) (an umbrella|a coat|a jacket) (in|to|for) {{city}}{_WHEN}?",
            f"(Weather|Temperature|Forecast|Current weather|Today's weather|Weather report)( in| for|:|,|) {{city}}{_WHEN}(?|)",
            f"(|{_ASK} |{_ASK} the ){{city}}(|'s) {_SKY}{_WHEN}(?|.|)",
            f"(I am in|I'm going to|We fly to|I live in|My friend is visiting|In|For) {{city}}{_WHEN}(.|,) "
            f"((What|what|How|how) is the {_SKY}(| there| like)|(Is|is) it {_FEEL}(| there))?",
            f"What (kind of |sort of |){_SKY} (does|will|do they have in|is there in|can I expect in) {{city}}(| have){_WHEN}?",
        ],
        "time": [
            "(What time is it|Do you have the time|What day is it|Do you know what time it is)(| now| right now| today)?",
            _ASK + " (the time|the current time|the date|today's date|the date and time|what time it is)(| now)(?|.)",
        ],
        "picture": [
            "(What is|What's|What do you see in|What is in|Describe|Look at|Name|Tell me about|Identify|Caption) "
            "(this|the|my|that) (picture|image|shape|photo|drawing|figure|object)(?|.)",
            "(What|Which) (colour|color|shape|colour and shape|shape and color) (is this|is it|do you see|is shown)?",
            "(What is this|What do you see|Is this a circle or a square|Is it red or blue|What is shown here)?",
        ],
        "tone": [
            "(Is|Was|Tell me if) (this|the|that|my) (tone|sound|note|pitch|beep|clip|audio) (high or low|low or high|high|low)?",
            "(Describe|Listen to|What is|Name|Identify|How high is|Transcribe) (this|the) (tone|sound|pitch|recording)(?|.)",
            "(What is this|What do you hear|High or low|What does it sound like|Which pitch is it)?",
        ],
        "other": [
            f"{_ASK} {_TOPIC}(?|.)",
            f"(Write|Explain|Describe|Tell me about|Suggest|Help me with|Think about|Summarise|Translate) {_TOPIC}.",
            "(Hello|Hi|Hey|Good morning|Thanks|Thank you|Bye|Yes|No|OK|Help|Test|Why|Go on|Bonjour|Hola|Danke)(|.|!|?)",
            "(Who are you|What can you do|How are you|What are you|Are you there|How do you work|How old are you"
            "|Why is the sky blue|Who won in 2018|Where is Paris|How far is Oslo from Madrid|Is it true|How much is a bus"
            "|How many people live in Cairo|Is it safe in Lima|What should I see in Vienna|How do I boil 2 eggs)?",
            "(I am in|I live in|I like|We fly to|Tell me about|What is there to do in) (Paris|Tokyo|Spain|Boston|May)(.|?)",
            "(I am|I have|There are|Give me|Count to|Chapter) (3|7|12|25|40|100)(| cats| years old| ideas| words)(.|?)",
        ],
        "system": [
            "You are a helpful assistant.",
            "You are (a|an|our) (helpful|friendly|careful|patient|expert|polite|cheerful) "
            "(assistant|tutor|pirate|maths teacher|weather reporter|travel guide in Rome|robot|model)(.|. Be kind.|!)",
            "(Answer in English|Be polite|Never lie|Use the tools when you need them|Always be accurate|Speak like a poet"
            "|Think carefully|Think step by step|Think it through in detail|Reason before you answer|Your name is Gemma"
            "|Follow the user's instructions|Explain your thinking|The user is 12 years old|Today is Monday).",
        ],
        "briefly": [
            *[THINK_BRIEFLY] * 4,
            "(Think|Reason|Please think|Only think|You should think|Try to reason) "
            "(briefly|quickly|very briefly|only a little|less|concisely|efficiently|in few words)(.|!|| before you answer.)",
            "(Keep|Make|Please keep|Always keep) (your|the|all|any) (thinking|thoughts|reasoning|thought) "
            "(brief|short|very short|minimal|concise|low|to a minimum)(.|)",
            "(Use|Do only|I want|Prefer) (brief|short|minimal|low|concise|little) (thinking|reasoning|thoughts)(.| effort.)",
            "(Be (brief|concise|quick) (when you think|in your reasoning|in thought)|(Thinking|Reasoning) (level|effort): "
            "(LOW|low)|(Do not|Don't) (overthink|think too much|think for long)).",
        ],
    },
    cities="""
    London,Paris,Tokyo,Berlin,Madrid,Rome,New York,San Francisco,Los Angeles,Sydney,Cairo,Oslo,Lima,Boston,Vienna,Seoul
    Moscow,Beijing,Delhi,Mumbai,Toronto,Chicago,Dublin,Lisbon,Amsterdam,Zürich,São Paulo,Rio de Janeiro,Mexico City
    Cape Town,Hong Kong,Singapore,Istanbul,Athens,Stockholm,Washington,Seattle,Edinburgh,Barcelona,Bangkok,St. Louis
    """.strip().replace("\n    ", ",").split(","),
)  # fmt: skip
