"""`txtriage users` and `txtriage certificates`. netsilo/tests/test_access.py serves their files."""

import hashlib
import ssl
import stat

import pytest
from click.testing import CliRunner
from cryptography import x509

from txtriage_base.errors import InputError
from txtriage_base.users_file import read_users
from txtriage_cli import certificates, users


def run(command, *words, typed=None):
    return CliRunner().invoke(command.command, list(map(str, words)), typed, catch_exceptions=False)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_users_are_added_changed_listed_and_removed(tmp_path):
    file = tmp_path / "users.json"
    run(users, "add", file, "alice", "--certificate", "alice")
    run(
        users,
        "add",
        file,
        "bob",
        "--procedures",
        "get, scan",
        "--procedures=put",
        typed="\ufeff pässword \r\n",
    )
    run(users, "change", file, "bob", "--max-connections", 4)
    assert run(users, "list", file).output == (
        "alice: certificate alice; may call everything\n"
        "bob: password; may call get, scan, put; max_connections 4\n"
    )
    assert mode(file) == 0o600
    *_, salt, hashed = read_users(file)["bob"]["password"].split("$")
    cost = {"n": 1 << 15, "r": 8, "p": 1, "maxmem": 1 << 26, "dklen": 32}
    assert hashlib.scrypt(" pässword ".encode(), salt=bytes.fromhex(salt), **cost).hex() == hashed

    file.chmod(0o640)
    run(users, "remove", file, "alice")
    run(users, "add", file, "bob", "--replace", "--certificate", "b")
    rights = {"procedures": ["get", "scan", "put"], "max_connections": 4}
    assert (read_users(file), mode(file)) == ({"bob": {"certificate": "b", **rights}}, 0o640)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (("add", "alice", "--certificate", "other"), "has alice already"),
        (("add", "alice", "--replace", "--certificate", "alice"), "old key .* another name"),
        (("add", "bob", "--certificate", "alice"), "another user has the certificate"),
        (("add", "b b", "--certificate", "b"), "a name has"),
        (("add", "bob"), "nothing on its first line"),
        (("add", "bbo", "--replace", "--certificate", "b"), "has no user 'bbo'"),
        (("add", "bob", "--certificate", "certs/bob.pem"), "common name alone"),
        (("remove", "bob"), "has no user 'bob'"),
    ],
)
def test_a_bad_edit_leaves_the_file_as_it_was(tmp_path, words, why):
    file = tmp_path / "users.json"
    run(users, "add", file, "alice", "--certificate", "alice")
    before = file.read_bytes()
    with pytest.raises(InputError, match=why):
        run(users, words[0], file, *words[1:], typed="\n")
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (before, [file])


def test_certificates_name_their_owners_and_a_second_run_keeps_the_authority(tmp_path):
    run(certificates, tmp_path, "--server", "10.0.0.1", "--server", "db.example")
    first = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "PRIVATE" not in run(certificates, tmp_path, "--client", "alice").output
    assert {path: path.read_bytes() for path in first} == first
    assert [mode(key) for key in tmp_path.glob("*.key")] == [0o600] * 3

    ca, server, alice = (
        x509.load_pem_x509_certificate((tmp_path / f"{name}.pem").read_bytes())
        for name in ("ca", "server", "alice")
    )
    for certificate in (server, alice):
        certificate.verify_directly_issued_by(ca)
    names = server.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert [str(name.value) for name in names] == ["10.0.0.1", "db.example"]
    assert alice.subject.rfc4514_string() == "CN=alice"
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(*sorted(tmp_path.glob("alice.*"))[::-1])


@pytest.mark.parametrize(
    "words",
    [
        ("--client", "ca"),
        ("--client", "../x"),
        ("--server", "10.0.0.1:7424"),
        ("--server", "0.0.0.0"),
    ],
)
def test_a_bad_name_makes_no_certificate(tmp_path, words):
    with pytest.raises(InputError):
        run(certificates, tmp_path, *words)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("theirs", ["server.*", "server.key", "alice.*", "ca.key"])
@pytest.mark.parametrize("filled", [False, True])
def test_a_key_that_the_directorys_authority_did_not_make_is_kept(tmp_path, theirs, filled):
    ours = tmp_path / "ours"
    ours.mkdir()
    if filled:
        run(certificates, ours, "--server", "10.0.0.1")
    run(certificates, tmp_path, "--client", "alice")
    for path in tmp_path.glob(theirs):
        path.replace(ours / path.name)
    before = {path: path.read_bytes() for path in ours.iterdir()}
    with pytest.raises(InputError, match="Choose another directory"):
        run(certificates, ours, "--server", "10.0.0.1", "--client", "alice")
    assert {path: path.read_bytes() for path in ours.iterdir()} == before
