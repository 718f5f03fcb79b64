"""An e-mail's bytes as text, in the character set that it names."""

import codecs
from encodings import normalize_encoding
from encodings.aliases import aliases

import webencodings

from streamnb.engine.records.dead_letters import UnusableError

# webencodings knows which larger set a label really stands for. These are the sets of mail that
# it leaves out, as the web has no use for them. Python's other codecs are not all character sets.
_NOT_ON_THE_WEB = {"utf_7", "iso2022_kr", "hz", "utf_32", "cp437", "cp850", "cp852", "cp932"}
_NOT_ON_THE_WEB |= {"cp949", "cp950", "iso2022_jp_2", "johab"}
_OWN_CODECS = {name: name for name in _NOT_ON_THE_WEB}
_OWN_CODECS |= {label: name for label, name in aliases.items() if name in _NOT_ON_THE_WEB}
# Programs that say ASCII and send more, send UTF-8.
_OWN_CODECS |= {"us_ascii": "utf_8", "ascii": "utf_8"}
# Python's codecs of these names lack characters that mail programs write.
_LARGER = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}
# ISO-2022 is valid as ASCII, and these escapes are then all that shows it to be garbled.
_ISO_2022_ESCAPE = "\x1b$"


def decoded(data: bytes, charset: str | None) -> str:
    """With no charset, or an unknown one, it must be UTF-8. Raises `UnusableError`."""
    try:
        text: str = webencodings.decode(data, _encoding(charset or "utf-8"), "strict")[0]
        text.encode()  # UTF-7 can spell half of a surrogate pair, which cannot be stored
        if _ISO_2022_ESCAPE not in text:
            return text
    except UnicodeError:
        pass
    cause = f"cannot be read as {charset[:40]!a}" if charset else "names none and is not UTF-8"
    raise UnusableError(
        "invalid_text", f"an e-mail needs the right charset, and this one {cause}; correct it"
    )


def _encoding(label: str) -> webencodings.Encoding:
    label = label.partition("*")[0]  # a header may add a language, as in utf-8*en
    standard = webencodings.lookup(label) or webencodings.UTF8
    codec = _OWN_CODECS.get(normalize_encoding(label.lower())) or _LARGER.get(standard.name)
    return webencodings.Encoding(codec, codecs.lookup(codec)) if codec else standard
