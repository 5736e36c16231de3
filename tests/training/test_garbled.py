import pytest

from playground.checks.garbled import find_garbled

TEXTS = ["Tür", "Räder", "Über", "Début", "café", "Größe", "20 °C", "£5", "5 €", "it’s", "Wałęsa", "člověk", "Привет"]
TEXTS += ["καλημέρα", "你好", "สวัสดี", "Good 😀", "NÃO", "“IRMÃ”", "MAÇÃ\xa0VERDE", "„groß“", "« été\xa0»", "Âge"]


def misread(text):
    """As Windows does it: the five bytes that its encoding lacks become control characters."""
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in text.encode())


@pytest.mark.parametrize("text", TEXTS)
def test_text_is_found_garbled_only_once_it_is(text):
    assert find_garbled(text) is None
    assert find_garbled(misread(text))
