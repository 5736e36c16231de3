"""Finding text that was written as UTF-8 and then read in an older encoding, such as "TÃ¼r" for "Tür"."""

import re

# What a byte that continues a character turns into
_NEXT = "[\x80-\xbf" + bytes(range(0x80, 0xA0)).decode("cp1252", "ignore") + "]"
_NEXT_CYRILLIC = "[" + bytes(range(0x80, 0xC0)).decode("cp1251", "ignore") + "]"
_AFTER_A_WORD = "[”’»…–—™®©\xa0]"
_GARBLED = re.compile(
    "|".join(
        [
            # Western letters and signs. But a word in capitals may really end in Ã, as in “IRMÃ”.
            f"(?<![A-ZÇ])[ÂÃ]{_NEXT}|[ÂÃ](?!{_AFTER_A_WORD}(?![a-z])){_NEXT}",
            f"[a-z][ÄÅ]{_NEXT}",  # Letters of eastern Europe
            f"â[€‚]{_NEXT}|ðŸ{_NEXT}{{2}}",  # Quotation marks, dashes, the euro and emoji
            f"(?:[Â-ß]{_NEXT}|[à-ï]{_NEXT}{{2}}){{2}}",  # Two characters in a row, of any script
            "‚Ä[ôòúùîì¶¢]|[A-Za-z]√[©®†§∂ºü≥±ß°≠∫£¢™´]",  # In Mac Roman, which Excel uses on a Mac
            f"(?:[РС]{_NEXT_CYRILLIC}){{3}}|вЂ{_NEXT_CYRILLIC}",  # In Windows-1251
            "\0",  # Every other byte of UTF-16 that was read as UTF-8
            "\ufffd",  # What a decoder puts in place of bytes that it cannot read
        ]
    )
)


def find_garbled(text: str) -> str | None:
    """The first such stretch of a text, if it has one."""
    found = None if text.isascii() and "\0" not in text else _GARBLED.search(text)
    return found[0].replace("\0", "\\0") if found else None
