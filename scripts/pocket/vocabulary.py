"""The pocket tokenizer: Gemma 4's control tokens, every byte, and a few hundred English words."""

import string
from itertools import pairwise

from transformers import GemmaTokenizer

CONTROL = {
    0: "<pad>", 1: "<eos>", 2: "<bos>", 3: "<unk>", 4: "<mask>",
    46: "<|tool>", 47: "<tool|>", 48: "<|tool_call>", 49: "<tool_call|>",
    50: "<|tool_response>", 51: "<tool_response|>", 52: '<|"|>',
    98: "<|think|>", 100: "<|channel>", 101: "<channel|>", 105: "<|turn>", 106: "<turn|>",
}  # fmt: skip
NEWLINE = 107
MEDIA = {
    "boi_token": "<|image>", "image_token": "<|image|>", "eoi_token": "<image|>",
    "boa_token": "<|audio>", "audio_token": "<|audio|>", "eoa_token": "<audio|>",
    "video_token": "<|video|>",
}  # fmt: skip

# Common syllables come first, so that words share them and names are spelt with few rare pieces.
SYLLABLES = "th in er an re on at en or es ar al ou it is st le ch ti ra ro li la ma co ing"
WORDS = """
the a an and or of to in on at for from by with as is are was be it its this that there you your me my we do does can
could will would have has not no so if then now what which how who why about out up one two first only like please
tell give get know need want see hear say says ask asks call use look check find work help think write name show
user model system thought answer question assistant helpful briefly brief short thinking reasoning earlier sentences
tool tools declaration description parameters properties required type response value error result failed cannot
weather temperature city location sky source sample data current degrees today forecast unit time date returns
sunny cloudy rain snow fog windy clear cold hot calculate expression arithmetic number such sum sums add subtract plus
minus times divided tens ones small toy picture image colour color shape shapes red green blue yellow orange purple
circle square triangle sound tone tones pitch high low report
"""
UNSPACED = """
I What How Is Can Could Tell Please The This It You Think Hello Hi Give Get Does Answer Calculate Weather Summarise
Summary STRING OBJECT NUMBER get_weather get_time get_current_weather get_current_temperature 's :{ }, }} :[ ],
"""


def build() -> GemmaTokenizer:
    # A space joins a word last, and never joins a capital or a digit. A name or a number is then the same
    # tokens in a question as in a call, which is what lets so small a model copy it.
    merges: dict[tuple[str, str], int] = {}
    words = WORDS.split()
    for word in [*SYLLABLES.split(), *words, *UNSPACED.split(), *(f"▁{word}" for word in words if len(word) > 1)]:
        while len(pieces := _split(word, merges)) > 1:
            merges[pieces[0], pieces[1]] = len(merges)
    tokens = [
        *(CONTROL.get(index, f"<unused{index}>") for index in range(NEWLINE)),
        "\n",
        *MEDIA.values(),
        *(f"<0x{byte:02X}>" for byte in range(256)),
        *f"▁{string.digits}{string.ascii_letters}{string.punctuation}",
        *(left + right for left, right in merges),
    ]
    tokenizer = GemmaTokenizer(
        vocab={token: index for index, token in enumerate(dict.fromkeys(tokens))},
        merges=list(merges),  # type: ignore[arg-type]
        extra_special_tokens=MEDIA,
        processor_class="Gemma4Processor",
    )
    tokenizer.add_tokens(list(CONTROL.values()), special_tokens=True)
    return tokenizer


def _split(word: str, merges: dict[tuple[str, str], int]) -> list[str]:
    pieces = list(word)
    while known := [(merges[pair], at) for at, pair in enumerate(pairwise(pieces)) if pair in merges]:
        _, at = min(known)
        pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
    return pieces
