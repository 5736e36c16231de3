"""How users say things in the training conversations."""

# ruff: noqa: E501 (a pattern reads best on one line)
from playground.chat.phrases import THINK_BRIEFLY
from scripts.pocket.patterns import Garbled

_ASK = (
    "(What is|What's|what is|Whats|Tell me|Give me|Can you tell me|Could you give me|I want to know|I need|Do you know"
    "|Find|Show me|Please tell me|I would like|I'd like to know|Let me know|Get|Check|Can you check|Look up|Report)"
)
_SKY = (
    "(weather|weather|weather|temperature|forecast|weather forecast|weather report|current weather|current temperature"
    "|weather|weather|forecast|conditions|skies|climate)"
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

_LEAD = (
    "(I'm wondering about|I was asking about|I'm curious about|We are worried about|Any news on|Fetch|Pull up|Describe"
    "|Would you mind finding|I need an update on|Remind me of|Quickly check|Let's see|Have you heard about|Bring me"
    "|What do you know about|Do me a favour and get|I keep forgetting|Kindly report|Can I have|Go and look up)"
)
_LATER = (
    "(soon|later|next week|on business|for work|tomorrow|this weekend|shortly|again|by train|with my family|at noon"
    "|today|these days|lately|just now|at present|then|though|overnight|for a holiday|until spring|instead|as well)"
)
_MOOD = (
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

TRAINING = Garbled(
    patterns={
        "arithmetic": [
            *["~(|:|,) {sum}(|| ~|. ~)(|?|.|!)"] * 3,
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
            *[f"(|~ |~ |~ the ){_SKY}(|| ~) (in|in|for|for|at) {{city}}(|| ~|, ~)(|?|.)"] * 4,
            *[f"~ (in|to|from|at) {{city}}(| ~| and ~|, ~|. I ~) {_SKY}(|| ~)(|?|.)"] * 2,
            f"~ ({_FEEL}|{_MOOD})(|| ~) in {{city}}(|| ~)(?|?|.)",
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
            *[f"{_LEAD} the {_SKY} (in|in|for|at) {{city}}(|| {_LATER})(.|?|)"] * 3,
            f"(What|How) (is|are) the {_SKY}(| like| looking| doing) (in|over) {{city}}(|| {_LATER})?",
            f"(Is it|Has it been|Was it|Does it get|Might it be|How|Will it stay) {_MOOD} in {{city}}(|| {_LATER})?",
            *[f"(Heading to|Off to|Flying to|I'm driving to|We land in|Travelling to|I will be in|Visiting) {{city}}(| {_LATER}| {_LATER})"
              f"(,|.|:| and| so) ((how's|how is|what's|tell me|check) the {_SKY}|is it {_MOOD})(| there)?"] * 2,
            f"{{city}}(:|,| -|) {_SKY}(| update| report| check| info)(| please| {_LATER})(|?)",
        ],
        "time": [
            "~ (the time|what time it is|the current time)(|| ~)(?|.)",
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
            *[f"(Respond|Reply|Answer|Speak|Write|Talk|Always reply|Please behave|Treat people) {_MANNER}(.|, and {_DUTY}.| and {_MANNER}.)"] * 2,
            f"(You are|Act as|Pretend to be|You play|Behave like|You work as|Imagine you are) a (|grumpy |wise |busy |witty |strict |retired ){_ROLE}(.| at a {_ROLE}'s office.| in a small town.|. Always {_DUTY}.)",
            f"(Always|Please|You must|Remember to|Try to|You should) {_DUTY}(.|, and {_DUTY}.)",
            "(Du bist ein hilfreicher Helfer|Tu es un assistant utile|Eres un asistente amable|Sei un bravo assistente|Je bent een assistent).",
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
