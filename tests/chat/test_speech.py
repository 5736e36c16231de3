from playground.chat import speech

# As Google's guide prints them
TRANSCRIPTION = """Transcribe the following speech segment in {LANGUAGE} into {LANGUAGE} text.

Follow these specific instructions for formatting the answer:
*   Only output the transcription, with no newlines.
*   When transcribing numbers, write the digits, i.e. write 1.7 and not one point seven, and write 3 instead of three.\
"""
TRANSLATION = """Transcribe the following speech segment in {SOURCE_LANGUAGE}, then translate it into {TARGET_LANGUAGE}.
When formatting the answer, first output the transcription in {SOURCE_LANGUAGE}, then one newline, then output the \
string '{TARGET_LANGUAGE}: ', then the translation in {TARGET_LANGUAGE}."""


def test_the_guides_prompts_to_the_letter():
    assert speech.transcription("Thai") == TRANSCRIPTION.format(LANGUAGE="Thai")
    assert speech.translation("Thai", "Urdu") == TRANSLATION.format(SOURCE_LANGUAGE="Thai", TARGET_LANGUAGE="Urdu")
