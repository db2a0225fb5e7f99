import pytest

from kozyri import KozyriError
from kozyri.support.files import as_text

FILES = ["a: {}\n", "# {}\r\ngame: svoi\r\n", '{{"names": ["{}"]}}', "# coding: latin-1\nx: {}\n"]
WORDS = ["x", "Ян", "bot" + "Иван", "José", "10♥", "日本", "“so”"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_short_unicode_file_is_read_exactly(encoding):
    texts = ["", *WORDS, *(file.format(word) for file in FILES for word in WORDS)]
    assert [as_text(text.encode(encoding), "it") for text in texts] == texts


def test_big_endian_file_is_read_by_its_mark():
    assert as_text("\ufeffa: Ян".encode("utf-16-be"), "it") == "a: Ян"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark_is_refused(encoding):
    with pytest.raises(KozyriError, match="save it as UTF-8"):
        as_text("game: kryt".encode(encoding), "it")
