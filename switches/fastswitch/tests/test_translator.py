"""What the translator refuses. What it accepts is held against BMv2 in ptf-tests/."""

import json
from pathlib import Path

import pytest

from reference.trace import TXTRIAGE
from txtriage_base.errors import TxtriageError
from txtriage_fastswitch.compiler import library_for
from txtriage_fastswitch.translator.program import UnsupportedError
from txtriage_fastswitch.translator.source import MAX_PROGRAM_BYTES, translate

FEATURES = (Path(__file__).parent / "features" / "features.json").read_bytes()


def named(items, name):
    return next(each for each in items if each["name"].endswith(name))


def table(program):
    return named(program["pipelines"][0]["tables"], "prefixes")


def calling(op, *parameters):
    statement = {"op": op, "parameters": parameters}
    return lambda program: named(program["actions"], "mark")["primitives"].append(statement)


def field(*name):
    return {"type": "field", "value": name}


def wide_sum():
    operation = {"op": "+", "left": field("wide", "p"), "right": field("wide", "q")}
    return {"type": "expression", "value": operation}


def looping_parser(program):
    state = named(program["parsers"][0]["parse_states"], "start")
    state["transitions"][0]["next_state"] = "start"


CHANGES = {
    "digests": lambda program: program["learn_lists"].append({"name": "d"}),
    "signed": lambda program: named(program["header_types"], "test_h")["fields"][0].append(True),
    "selector matches": lambda program: table(program)["key"][0].update(match_type="selector"),
    "key fields over 64": lambda program: table(program)["key"][0].update(target=["wide", "p"]),
    "action profiles": lambda program: table(program).update(type="indirect"),
    "xor16": lambda program: program["calculations"][0].update(algo="xor16"),
    "log_msg": calling("log_msg"),
    "loops in actions": calling("_jump", {"type": "hexstr", "value": "0x0"}),
    "priority": calling("assign", field("test", "x"), field("standard_metadata", "priority")),
    "arithmetic on values over 64": calling("assign", field("wide", "p"), wide_sum()),
    "parser loops": looping_parser,
}


@pytest.mark.parametrize("feature", CHANGES)
def test_a_feature_outside_the_subset_is_refused_by_name(feature):
    program = json.loads(FEATURES)
    CHANGES[feature](program)
    with pytest.raises(UnsupportedError, match=f"does not support.*{feature}"):
        translate(json.dumps(program).encode())


@pytest.mark.parametrize(
    "text",
    [b"", b"[]", b"{}", b"\xff\xfe", b"[" * 100_000, FEATURES[:5000]],
    ids=["empty", "list", "object", "binary", "nested", "cut"],
)
def test_other_files_are_refused(text):
    with pytest.raises(UnsupportedError, match="not BMv2 JSON"):
        translate(text)


def test_an_oversized_program_is_refused():
    with pytest.raises(UnsupportedError, match="at most 32 MiB"):
        translate(FEATURES + b" " * MAX_PROGRAM_BYTES)


@pytest.mark.parametrize(
    "name", ["Exercise.prefixes", "Exercise.mark", "Exercise.seen", "Exercise.by_bytes", "tags"]
)
def test_a_name_in_the_program_never_becomes_code(name):
    assert f'"{name}"'.encode() in FEATURES
    source = translate(FEATURES.replace(f'"{name}"'.encode(), rb'"a\"); evil(); \n evil() //"'))
    assert "evil(" not in source


def test_a_parser_that_uses_state_is_not_run_ahead_of_earlier_packets():
    program = json.loads(FEATURES)
    assert "kParserUsesState = false" in translate(FEATURES)
    register = {"type": "register_array", "value": program["register_arrays"][0]["name"]}
    zero = {"type": "hexstr", "value": "0x0"}
    write = {"op": "register_write", "parameters": [register, zero, zero]}
    start = named(program["parsers"][0]["parse_states"], "start")
    start["parser_ops"].append({"op": "primitive", "parameters": [write]})
    assert "kParserUsesState = true" in translate(json.dumps(program).encode())


def test_our_own_program_pays_for_no_feature_that_it_leaves_unused():
    traits = ("kUsesClock", "kUsesEgressTimes", "kUsesQueueDepths", "kResubmits", "kClonesInEgress")
    ours, features = translate(TXTRIAGE.json.read_bytes()), translate(FEATURES)
    for trait in traits:
        assert f"{trait} = false" in ours and f"{trait} = true" in features
    for member in ("TimingMetadata timing;", "Random random;"):
        assert member not in ours and member in features


def test_a_program_is_compiled_once_for_each_version(monkeypatch):
    library = library_for(FEATURES)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert library_for(FEATURES) == library
    with pytest.raises(TxtriageError, match="needs a C\\+\\+20 compiler"):
        library_for(FEATURES.replace(b"Exercise.seen", b"Exercise.counted"))


def test_a_cache_that_others_can_write_is_not_used(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CXX", "false")
    with pytest.raises(TxtriageError, match="could not compile"):
        library_for(FEATURES)
    next(tmp_path.glob("txtriage/*")).chmod(0o777)
    with pytest.raises(TxtriageError, match="other users can write"):
        library_for(FEATURES)
