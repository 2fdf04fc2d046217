"""BMv2's arithmetic, which has infinite precision, as C++ on 64-bit words.

p4c masks the result of each operation, so words suffice for narrow values. A wide value is never
computed: it is kept as a list of pieces, which shifts and masks rearrange here and not at run time.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from txtriage_fastswitch.translator.program import MAX_WIDE_BITS, WORD_BITS, unsupported

# The width of a result that may be negative or over 64 bits. Only its low 64 bits are right.
WRAPPED = WORD_BITS + 1


@dataclass(frozen=True)
class Number:
    """A C++ expression whose value is below 2**bits."""

    code: str
    bits: int


@dataclass(frozen=True)
class Span:
    """Big-endian bits that start `offset` bits into a View."""

    view: str
    offset: int


@dataclass(frozen=True)
class Piece:
    """`bits` bits of a wide value, the lowest of them worth 2**position."""

    position: int
    bits: int
    source: Number | Span

    def cut(self, low: int, high: int) -> "Piece | None":
        """The part from position `low` up to, but without, `high`."""
        end = self.position + self.bits
        low, high = max(low, self.position), min(high, end)
        if low >= high:
            return None
        if isinstance(self.source, Span):
            span = replace(self.source, offset=self.source.offset + end - high)
            return Piece(low, high - low, span)
        if high - low == self.bits:
            return self
        code = f"get_bits({self.source.code}, {low - self.position}, {high - low})"
        return Piece(low, high - low, Number(code, high - low))

    def number(self) -> Number:
        if isinstance(self.source, Number):
            return self.source
        view, offset = self.source.view, self.source.offset
        if offset % 8 or self.bits % 8:
            return Number(f"load_bits({view}, {offset}, {self.bits})", self.bits)
        return Number(f"load_word<{self.bits // 8}>({view} + {offset // 8})", self.bits)


@dataclass(frozen=True)
class Wide:
    """Pieces that do not overlap. The bits between them are zero."""

    pieces: tuple[Piece, ...]


Value = int | Number | Wide


def ones(bits: int) -> int:
    return (1 << bits) - 1


def viewed(view: str, bits: int, offset: int = 0) -> Value:
    return _assembled([Piece(0, bits, Span(view, offset))])


def number(value: Value) -> Number:
    """The value's low 64 bits."""
    if isinstance(value, Number):
        return value
    if isinstance(value, Wide):
        return Number(number(_masked(value, ones(WORD_BITS))).code, WRAPPED)
    low = value & ones(WORD_BITS)
    code = f"{low}UL" if low < 10_000 and low != 0xFF else f"{low:#x}UL"
    return Number(code, value.bit_length() if low == value else WRAPPED)


def exact(value: Value) -> Number:
    """The value, which must fit a word."""
    result = number(value)
    if result.bits > WORD_BITS:
        raise unsupported("arithmetic and ordering on values over 64 bits")
    return result


def truncated(value: Value, bits: int) -> Number:
    return number(binary("&", value, ones(bits)))


def pieces_of(value: Value) -> list[Piece]:
    if isinstance(value, Wide):
        return list(value.pieces)
    if isinstance(value, int) and value >= 0:
        starts = range(0, value.bit_length(), WORD_BITS)
        words = [(start, value >> start & ones(WORD_BITS)) for start in starts]
        return [Piece(start, word.bit_length(), number(word)) for start, word in words if word]
    narrow = exact(value)
    return [Piece(0, narrow.bits, narrow)]


def _width(value: Value) -> int:
    return max((piece.position + piece.bits for piece in pieces_of(value)), default=0)


def _is_wide(value: Value) -> bool:
    return isinstance(value, Wide) or (isinstance(value, int) and value > ones(WORD_BITS))


def _assembled(pieces: list[Piece]) -> Value:
    wide = Wide(tuple(pieces))
    if not pieces:
        return 0
    if _width(wide) > WORD_BITS:
        return wide
    terms = [
        f"({piece.number().code} << {piece.position})" if piece.position else piece.number().code
        for piece in pieces
    ]
    return Number(terms[0] if len(terms) == 1 else f"({' | '.join(terms)})", _width(wide))


def _masked(value: Value, mask: int) -> Value:
    runs = [run.span() for run in re.finditer("1+", f"{mask:b}"[::-1])]
    parts = [piece.cut(low, high) for low, high in runs for piece in pieces_of(value)]
    return _assembled([part for part in parts if part])


def _moved(value: Value, by: int) -> Value:
    parts = [piece.cut(-by, MAX_WIDE_BITS - by) for piece in pieces_of(value)]
    return _assembled([replace(part, position=part.position + by) for part in parts if part])


def _word(value: Value, start: int) -> Number:
    return truncated(binary(">>", value, start), WORD_BITS)


def _infix(op: str, left: Number, right: Number, bits: int) -> Number:
    return Number(f"({left.code} {op} {right.code})", min(bits, WRAPPED))


def _and(left: Value, right: Value) -> Value:
    if isinstance(left, int):
        left, right = right, left
    if isinstance(right, int) and right >= 0:
        if isinstance(left, Wide):
            return _masked(left, right)
        if (bits := number(left).bits) <= WORD_BITS:
            right &= ones(bits)
            if right == ones(bits):
                return left
    if _is_wide(left) or _is_wide(right):
        raise unsupported("arithmetic on values over 64 bits")
    return _infix("&", number(left), number(right), min(number(left).bits, number(right).bits))


def _or(left: Value, right: Value) -> Value:
    if not (_is_wide(left) or _is_wide(right)):
        return _infix("|", number(left), number(right), max(number(left).bits, number(right).bits))
    lefts, rights = pieces_of(left), pieces_of(right)
    if any(a.cut(b.position, b.position + b.bits) for a in lefts for b in rights):
        raise unsupported("| of overlapping values over 64 bits")
    return _assembled(lefts + rights)


def _shift_left(left: Value, right: Value) -> Value:
    if isinstance(right, int) and (_is_wide(left) or number(left).bits <= WORD_BITS):
        return _moved(left, right)
    return Number(f"shift_left({number(left).code}, {exact(right).code})", WRAPPED)


def _shift_right(left: Value, right: Value) -> Value:
    if isinstance(right, int):
        return _moved(left, -right)
    return Number(f"shift_right({exact(left).code}, {exact(right).code})", exact(left).bits)


def _equality(op: str, left: Value, right: Value) -> Value:
    if not (_is_wide(left) or _is_wide(right)):
        return _infix(op, exact(left), exact(right), 1)
    starts = range(0, max(_width(left), _width(right)), WORD_BITS)
    words = [_infix(op, _word(left, start), _word(right, start), 1).code for start in starts]
    return Number("(" + (" && " if op == "==" else " || ").join(words) + ")", 1)


_FOLDED: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda value, by: value << min(by, MAX_WIDE_BITS),
    ">>": operator.rshift,
}
_BITWISE = {"&": _and, "|": _or, "<<": _shift_left, ">>": _shift_right}
_RESULT_BITS: dict[str, Callable[[int, int], int]] = {
    "+": lambda left, right: max(left, right) + 1,
    "-": lambda left, right: WRAPPED,
    "*": operator.add,
    "^": max,
}
_LOGICAL = {"and": "&&", "or": "||", "<": "<", "<=": "<=", ">": ">", ">=": ">="}


def binary(op: str, left: Value, right: Value) -> Value:
    if isinstance(left, int) and isinstance(right, int) and op in _FOLDED:
        return _FOLDED[op](left, right)
    if op in _BITWISE:
        return _BITWISE[op](left, right)
    if op in ("==", "!="):
        return _equality(op, left, right)
    if op in _LOGICAL:
        return _infix(_LOGICAL[op], exact(left), exact(right), 1)
    if op in _RESULT_BITS:
        a, b = number(left), number(right)
        return _infix(op, a, b, _RESULT_BITS[op](a.bits, b.bits))
    raise unsupported("this operator", op)


def choice(condition: Value, then: Value, otherwise: Value) -> Value:
    def chosen(a: Number, b: Number) -> Number:
        return Number(f"({exact(condition).code} ? {a.code} : {b.code})", max(a.bits, b.bits))

    if not (_is_wide(then) or _is_wide(otherwise)):
        return chosen(number(then), number(otherwise))
    starts = range(0, max(_width(then), _width(otherwise)), WORD_BITS)
    words = [(start, chosen(_word(then, start), _word(otherwise, start))) for start in starts]
    return _assembled([Piece(start, word.bits, word) for start, word in words if word.bits])
