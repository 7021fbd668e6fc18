"""Keep tokens, passwords and keys out of all that rsclass says or writes.

Whatever leaves the program passes through `redacted`: errors, log records, printed results, and
the provenance of models, maps and reports.
"""

import logging
import os
import re
from typing import Any
from urllib.parse import unquote

# An address ends at a space or a quote, also inside JSON, but a header's value may hold a space.
_REST = r"""(?:(?:Bearer|Basic|Token) |[^\s"'\\<>}])*"""
_CURL_OPTIONS = re.compile(rf"/vsicurl/?\?({_REST})")
_USER = re.compile(r"""://[^\s/?"\\<>]*@""")
_QUERY = re.compile(rf"\?(?=[\w.%~+-]*[=&]|[\w.%~+-]{{16}})({_REST})")
_ADDRESS = re.compile(r"://|/vsi|\.\w{2,7}$")
_PASSWORD = re.compile(r"""=(?<=(?i:password)=)(?:'[^'"]*'|[^\s"'\\]+)""")
_SECRET_SETTING = re.compile(
    r"(AWS|AZURE|GS|OSS|SWIFT|PC_SDK|GDAL_HTTP)_\w*"
    r"(KEY|KEY_ID|TOKEN|SECRET|USERPWD|BEARER|HEADERS|COOKIE|CONNECTION_STRING)"
)
_PATH = re.compile(r"""(?:https?|ftp)://[^/\s]*/[^\s"'\\<>}]*""")
_PIECE = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[A-Za-z0-9]+")
_PLAIN_PIECE = re.compile(r"(?:[A-Z]*|[A-Za-z][a-z]+)[0-9]*[Am]?|[0-9]+T[0-9]+")
_SHORTEST_TOKEN = 15
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_PUNCTUATION = ".,:;)]"


def redacted(text: str) -> str:
    """`text` with no credential, and with only the end of any token in an address's path."""
    return _PATH.sub(_without_tokens, unsigned(text))


def unsigned(text: str) -> str:
    """`text` with each address cut down to its host and path, and with no configured key."""
    text = _CURL_OPTIONS.sub(_curl_address, text)
    text = _PASSWORD.sub("=***", _QUERY.sub(_without_query, _USER.sub("://", text)))
    for name in filter(_SECRET_SETTING.fullmatch, os.environ):
        # Anything shorter would also match ordinary words and numbers.
        if len(secret := os.environ[name]) >= 12:
            text = text.replace(secret, "***")
    return text


def file_name(path: str | os.PathLike[str]) -> str:
    """The last part of a path or an address. A token may hold slashes, so it is cut off first."""
    return os.path.basename(redacted(os.fspath(path)).rstrip("/" + os.sep))  # noqa: PTH119


def _curl_address(match: re.Match[str]) -> str:
    options = match[1].rstrip(_PUNCTUATION)
    address = next((part[4:] for part in options.split("&") if part.startswith("url=")), "")
    return "/vsicurl/" + unquote(address).partition("?")[0] + match[1][len(options) :]


def _without_tokens(address: re.Match[str]) -> str:
    """A token may go on past a - or _, so only plain words, dates and bands stay beside it."""

    def hidden(piece: re.Match[str]) -> str:
        if _is_random(piece[0]):
            return "***" + piece[0][-4:]
        return piece[0] if _PLAIN_PIECE.fullmatch(piece[0]) else "***"

    def cleaned(name: re.Match[str]) -> str:
        has_token = any(map(_is_random, _PIECE.findall(name[0])))
        return _PIECE.sub(hidden, name[0]) if has_token else name[0]

    *host, path = address[0].split("/", 3)
    return "/".join([*host, re.sub(r"[\w-]+", cleaned, path)])


def _is_random(text: str) -> bool:
    """Names, such as LC82320662019208LGN00 or LandCoverAnnual2020, come in longer words."""
    return "-" in text or _SHORTEST_TOKEN <= len(text) < 3.5 * len(_WORD.findall(text))


def _without_query(match: re.Match[str]) -> str:
    before = match.string[max(match.start() - 2000, 0) : match.start()]
    if not _ADDRESS.search(re.split(r'[\s"]', before)[-1]):
        return match[0]
    return match[1][len(match[1].rstrip(_PUNCTUATION)) :]


def _redacted_record(name: str | None, *arguments: Any, **keywords: Any) -> logging.LogRecord:
    record = _make_record(name, *arguments, **keywords)
    # rasterio logs GDAL's warnings, which quote addresses.
    if name and name.partition(".")[0] in ("rsclass", "rasterio"):
        record.msg, record.args = redacted(record.getMessage()), ()
    return record


# A filter would not do: a logger's filters do not see the records of the loggers below it.
_make_record = logging.getLogRecordFactory()
logging.setLogRecordFactory(_redacted_record)
