"""A YAML file as plain data that remembers its lines, within limits that keep reading quick."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from txtriage_base.errors import InputError
from txtriage_base.text_files import read_text
from txtriage_control.model.settings import SettingError, Where, listed_in, quoted

MAX_FILE_BYTES = 128 << 10
MAX_DEPTH = 16
MAX_NUMBER_CHARACTERS = 100

# An alias counts towards these each time that it is used.
MAX_VALUES = 100_000
MAX_CHARACTERS = 1_000_000
MAX_LISTED = 500_000  # `0-9` and `a, b` count as ten and two.

_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = (f"{_TAG}str", f"{_TAG}timestamp")
_TYPED_TAGS = (f"{_TAG}int", f"{_TAG}float", f"{_TAG}bool", f"{_TAG}null")
_TOO_DEEP = f"nested more than {MAX_DEPTH} deep."


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.max_depth = MAX_DEPTH
        self._lines: dict[Where, int] = {}
        self._values = self._characters = self._listed = 0
        root = self._compose(read_text(path, MAX_FILE_BYTES))
        data = None if root is None else self._convert(root, ())
        self.data: Any = {} if data is None else data

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Put file and line before a SettingError."""
        try:
            yield
        except SettingError as error:
            where = error.where
            while where and where not in self._lines:
                where = where[:-1]
            raise self._error(self._lines.get(where, 0), str(error)) from None

    def _error(self, line_index: int, cause: str) -> InputError:
        return InputError(f"{self.path}:{line_index + 1}: {cause}")

    def _compose(self, text: str) -> Node | None:
        try:
            root: Node | None = self._yaml.compose(text)
        except MaxDepthExceededError as error:
            raise self._error(error.problem_mark.line, _TOO_DEEP) from None
        except MarkedYAMLError as error:
            raise self._syntax_error(error, text.split("\n")) from None
        except ReaderError as error:
            line = text.count("\n", 0, error.position)
            raise self._error(line, f"remove the control character {error.character:#x}.") from None
        except (YAMLError, AssertionError, OverflowError, ValueError) as error:
            # ruamel.yaml lets the last three through, for a bad %YAML version or \U escape.
            before, *_ = re.split(r"%YAML|\\U", text)
            raise self._error(before.count("\n"), f"not valid YAML: {error}.") from None
        return root

    def _syntax_error(self, error: MarkedYAMLError, lines: list[str]) -> InputError:
        line = (error.problem_mark or error.context_mark).line
        if "\t" in lines[line]:
            return self._error(line, "YAML does not allow a tab here. Use spaces.")
        if lines[line].startswith("```"):
            return self._error(line, "``` is Markdown, not YAML. Remove the lines that have it.")
        cause = f"not valid YAML: {error.problem}"
        if error.context and error.context_mark:
            cause += f" ({error.context} from line {error.context_mark.line + 1})"
        return self._error(line, f"{cause}.")

    def _convert(self, node: Node, where: Where) -> Any:
        line = self._lines.setdefault(where, node.start_mark.line)
        if len(where) > MAX_DEPTH:
            raise self._error(line, _TOO_DEEP)
        self._values += 1
        self._count(node, line)
        if isinstance(node, SequenceNode):
            return [self._convert(item, (*where, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, where)
        return self._scalar(node)

    def _count(self, node: Node, line: int) -> None:
        """Refuse a file that expands too far, before anything has expanded it."""
        if isinstance(node, ScalarNode):
            self._characters += len(node.value)
            self._listed += listed_in(node.value)
        for count, most, what in (
            (self._values, MAX_VALUES, "values, with aliases"),
            (self._characters, MAX_CHARACTERS, "characters, with aliases"),
            (self._listed, MAX_LISTED, "items, with aliases and ranges"),
        ):
            if count > most:
                raise self._error(line, f"more than {most:,} {what} expanded.")

    def _mapping(self, node: MappingNode, where: Where) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        stated: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line
            if not isinstance(key, ScalarNode):
                raise self._error(line, "a key must be a word.")
            self._count(key, line)
            if key.value in stated:
                first = self._lines[*where, key.value] + 1
                raise self._error(line, f"{quoted(key.value)} is already set on line {first}.")
            self._lines[*where, key.value] = line
            converted = self._convert(value, (*where, key.value))
            if key.tag != f"{_TAG}merge":
                stated[key.value] = converted
                continue
            for defaults in converted if isinstance(converted, list) else [converted]:
                if not isinstance(defaults, dict):
                    raise self._error(line, "`<<` merges only `key: value` lines.")
                for name, default in defaults.items():
                    merged.setdefault(name, default)
        return merged | stated

    def _scalar(self, node: Node) -> Any:
        if re.search("[\0\ud800-\udfff]", node.value):
            raise self._error(node.start_mark.line, "an escape here is not a character.")
        # 020000000001 is a MAC address, although YAML takes it for a number.
        if node.tag in _TEXT_TAGS or re.fullmatch(r"0[0-9eE]{11}", node.value):
            return node.value
        if node.tag in _TYPED_TAGS and len(node.value) <= MAX_NUMBER_CHARACTERS:
            try:
                return self._yaml.constructor.construct_object(node)
            except (ValueError, KeyError, IndexError):
                pass
        raise self._error(node.start_mark.line, f"cannot read {quoted(node.value)} as {node.tag}.")
