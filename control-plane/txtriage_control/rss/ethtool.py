"""Reads what `ethtool -x` prints, also as JSON, and also pasted with prompts or quote marks.

The output of `ethtool -n DEV rx-flow-hash udp4` may be in the same text.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from txtriage_base.errors import InputError
from txtriage_base.text_files import read_text
from txtriage_control.rss.toeplitz import Rss

MAX_FILE_BYTES = 1 << 20
MIN_KEY_BYTES = 40
PROBE = "or let the controller probe, with `policy.find_ports: probe`"

_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|^[\s>#|`]+")
_HEADING = re.compile(r"indirection table for (\S+) with (\d+) RX", re.IGNORECASE)
_ROW = re.compile(r"(\d{1,5}) ?:((?: \d{1,5})+)")
_KEY_PIECE = re.compile(r"[0-9a-f]{0,2}(?::[0-9a-f]{0,2})+|[0-9a-f]{1,2}")
_SWITCHED = re.compile(r"(toeplitz|xor|crc32|symmetric[a-z-]*) ?: ?(on|off)")
_OMISSION = re.compile(r"[\[<(]? ?(\.{2,}|…|snip)")


@dataclass
class Printout:
    """What the text says, before it is judged."""

    origin: str
    interface: str = "DEV"
    rings: int | None = None
    table: list[int] = field(default_factory=list)
    key: str = ""
    switches: dict[str, bool] = field(default_factory=dict)
    udp_fields: list[str] | None = None

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.origin}{f':{line}' if line else ''}: {cause}")

    def rss(self) -> Rss:
        """Raises, with the remedy, unless source ports can be computed for this NIC."""
        self._check_table()
        self._check_function()
        return Rss(self._checked_key(), tuple(self.table))

    def _check_table(self) -> None:
        if not self.table:
            raise self.error(f"no indirection table. Save all of `ethtool -x DEV`, {PROBE}.")
        if len(self.table).bit_count() != 1:
            raise self.error(
                f"the indirection table has {len(self.table)} entries, not a power of two. "
                f"Save all of `ethtool -x {self.interface}`, {PROBE}."
            )

    def _check_function(self) -> None:
        active = [name for name, on in self.switches.items() if on and name != "toeplitz"]
        if symmetric := [name for name in active if name.startswith("symmetric")]:
            raise self.error(
                f"the NIC transforms the hash's input ({symmetric[0]}). "
                f"Run `ethtool -X {self.interface} xfrm none`, {PROBE}."
            )
        if active or not self.switches.get("toeplitz", True):
            raise self.error(
                f"the NIC hashes with {active[0] if active else 'its own function'}, not Toeplitz. "
                f"Run `ethtool -X {self.interface} hfunc toeplitz`, {PROBE}."
            )
        if self.udp_fields is not None and len(self.udp_fields) < 4:
            raise self.error(
                "the NIC leaves UDP ports or addresses out of its hash. "
                f"Run `ethtool -N {self.interface} rx-flow-hash udp4 sdfn`."
            )

    def _checked_key(self) -> bytes:
        if not self.key.strip("0:"):
            raise self.error(
                "no hash key, or one of zeros: the driver may not reveal it. "
                f"Set one with `ethtool -X {self.interface} hkey`, {PROBE}."
            )
        if not re.fullmatch(rf"[0-9a-f]{{2}}(:[0-9a-f]{{2}}){{{MIN_KEY_BYTES - 1},}}", self.key):
            raise self.error(
                f"the hash key is cut short or damaged. It has {MIN_KEY_BYTES} bytes or more."
            )
        return bytes.fromhex(self.key.replace(":", ""))


def read_printout(path: Path) -> Printout:
    return parse_printout(read_text(path, MAX_FILE_BYTES), str(path))


def parse_printout(text: str, origin: str) -> Printout:
    printout = Printout(origin)
    if '"rss-indirection-table"' in text:
        _parse_json(text, printout)
        return printout
    section = "table"
    for number, decorated in enumerate(text.split("\n"), start=1):
        if line := " ".join(_DECORATION.sub("", decorated).split()):
            section = _parse_line(line, number, section, printout)
    return printout


def _parse_line(line: str, number: int, section: str, printout: Printout) -> str:
    """Return the section that the next line is in."""
    if heading := _HEADING.search(line):
        if printout.table:
            raise printout.error("a second table begins here. Keep only one.", number)
        printout.interface, printout.rings = heading[1], int(heading[2][:9])
        return "table"
    line = line.lower()
    if "hash key:" in line:
        printout.key = line.partition("key:")[2].strip()
        return "key"
    if "flows use these fields" in line:
        if not line.startswith("udp over ipv4"):
            return "other"
        printout.udp_fields = []
        return "fields"
    if section == "key" and _KEY_PIECE.fullmatch(line):
        printout.key = _joined(printout.key, line)
    elif section == "fields" and printout.udp_fields is not None:
        printout.udp_fields += re.findall(r"^(?:ip [sd]a|l4 bytes)", line)
    elif section == "table":
        _parse_row(line, number, printout)
    if switched := _SWITCHED.fullmatch(line):
        printout.switches[switched[1]] = switched[2] == "on"
    return section


def _parse_row(line: str, number: int, printout: Printout) -> None:
    whole = f"Save all of `ethtool -x {printout.interface}`."
    if row := _ROW.fullmatch(line):
        if int(row[1]) != len(printout.table):
            due = len(printout.table)
            raise printout.error(f"this row begins at {row[1]}, not at {due}. {whole}", number)
        printout.table += map(int, row[2].split())
    elif printout.table and re.fullmatch(r"\d{1,5}( \d{1,5})*", line):  # A row was wrapped.
        printout.table += map(int, line.split())
    elif printout.table and (_OMISSION.match(line) or re.match(r"\d+ ?:", line)):
        raise printout.error(f"the table is cut short or damaged here. {whole}", number)


def _joined(key: str, piece: str) -> str:
    """A terminal wraps a key anywhere, and a person between two bytes, dropping the colon."""
    between_bytes = len(key) % 3 == 2 and not piece.startswith(":")
    return f"{key}:{piece}" if between_bytes else key + piece


def _parse_json(text: str, printout: Printout) -> None:
    try:
        device, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        printout.interface = str(device.get("ifname", printout.interface))
        printout.table = [int(queue) for queue in device["rss-indirection-table"]]
        printout.key = bytes(list(device.get("rss-hash-key", []))).hex(":")
        for group in ("rss-hash-function", "rss-input-transformation"):
            printout.switches |= device.get(group, {})
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise printout.error("not the whole output of `ethtool --json -x DEV`.") from None
