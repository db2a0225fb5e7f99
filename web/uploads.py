"""Reading a file that a person chose, and saying in their words what is wrong with it."""

import json
import re

from ..engine.record import FORMAT, FORMAT_VERSION, Record
from ..support.errors import IllegalActionError, KozyriError
from ..support.files import as_text
from .playing import MAX_MOVES

MAX_UPLOAD = 2**20
_WHICH = "Choose a .json file from Download on this page, or from kozyri play or kozyri rank"
TOO_LARGE = f"this file is over the limit of 1 MiB, which no game record reaches. {_WHICH}"


def read_record(data: bytes) -> Record:
    try:
        text = as_text(data, "the file")
    except KozyriError:  # a picture, say
        text = ""
    if FORMAT not in text:
        raise KozyriError(f"this file is not a game record. {_WHICH}")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise KozyriError("this record is cut short or damaged. Save the game again") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise KozyriError(f"this file is not the record of one game. {_WHICH}")
    if isinstance(version := fields.get("version"), int) and version > FORMAT_VERSION:
        raise KozyriError("this record is from a later release. Update Kozyri to open it")
    return _replayed(text)


def _replayed(text: str) -> Record:
    try:
        record = Record.from_json(text, "this record is damaged")
    except IllegalActionError as error:  # its action numbers are for programs
        reason = re.sub(
            r"^.*?: |illegal action .*? for seat \d+: |\. Legal actions.*", "", str(error)
        )
        raise KozyriError(f"this record breaks the rules at {reason}") from None
    if not record.moves:
        raise KozyriError("this record has no moves, so there is nothing to review")
    if len(record.moves) > MAX_MOVES:
        raise KozyriError(
            f"this record has {len(record.moves):,} moves, and the page shows {MAX_MOVES:,} at "
            "most. The command kozyri review takes longer ones"
        )
    return record
