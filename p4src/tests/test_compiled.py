import shutil

import compiling


def test_compiled_v1model_is_from_the_present_sources():
    output = compiling.P4SRC / "compiled" / "v1model"
    assert compiling.is_fresh("v1model", output), "The P4 has changed. Run `make p4`."


def test_an_edit_makes_the_output_stale_but_line_endings_do_not(tmp_path, monkeypatch):
    for folder in ("shared", "v1model"):
        shutil.copytree(compiling.P4SRC / folder, tmp_path / folder)
    monkeypatch.setattr(compiling, "P4SRC", tmp_path)
    compiling.record_sources("v1model", tmp_path)
    sizes = tmp_path / "shared" / "sizes.p4"

    sizes.write_bytes(sizes.read_bytes().replace(b"\n", b"\r\n"))
    assert compiling.is_fresh("v1model", tmp_path)

    sizes.write_bytes(sizes.read_bytes().replace(b"1400", b"1404"))
    assert not compiling.is_fresh("v1model", tmp_path)
