"""The two speech prompts of Google's guide. They must be sent to the letter."""

# Suggestions for a picker. Any other name may be given.
LANGUAGES = (
    *("English", "Arabic", "Bengali", "Chinese", "Czech", "Danish", "Dutch", "Finnish", "French", "German", "Greek"),
    *("Hebrew", "Hindi", "Hungarian", "Indonesian", "Italian", "Japanese", "Korean", "Malay", "Marathi", "Norwegian"),
    *("Persian", "Polish", "Portuguese", "Romanian", "Russian", "Spanish", "Swahili", "Swedish", "Tamil", "Telugu"),
    *("Thai", "Turkish", "Ukrainian", "Urdu", "Vietnamese"),
)


def transcription(language: str) -> str:
    """The prompt that asks for a clip's words in writing."""
    return (
        f"Transcribe the following speech segment in {language} into {language} text.\n\n"
        "Follow these specific instructions for formatting the answer:\n"
        "*   Only output the transcription, with no newlines.\n"
        "*   When transcribing numbers, write the digits, i.e. write 1.7 and not one point seven, "
        "and write 3 instead of three."
    )


def translation(source: str, target: str) -> str:
    """The prompt that asks for a clip's words in writing, and then for their translation."""
    return (
        f"Transcribe the following speech segment in {source}, then translate it into {target}.\n"
        f"When formatting the answer, first output the transcription in {source}, then one newline, "
        f"then output the string '{target}: ', then the translation in {target}."
    )
