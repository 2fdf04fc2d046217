"""Compiles a user's own program to a shared library, once for each version of it."""

import hashlib
import logging
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

from txtriage_base.errors import InputError, TxtriageError
from txtriage_base.installed import installed
from txtriage_fastswitch.native import built_in_digest
from txtriage_fastswitch.translator.program import UnsupportedError
from txtriage_fastswitch.translator.source import digest_of, translate

COMPILE_TIMEOUT_S = 600
MAX_CACHED_PROGRAMS = 32

_FLAGS = ["-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden"]
if platform.machine() == "x86_64":
    _FLAGS.append("-march=x86-64-v2")

log = logging.getLogger(__name__)


def library_for(program_json: bytes) -> Path | None:
    """Return the library that runs this BMv2 JSON, or None if it is the built-in program."""
    if digest_of(program_json) == built_in_digest():
        return None
    try:
        source = translate(program_json)
    except UnsupportedError as error:
        raise InputError(str(error)) from None
    runtime = installed("lib/libtxtriage_pipeline.a")
    headers = sorted(installed("include/fastswitch/pipeline").glob("*.h"))
    inputs = hashlib.sha256(source.encode())
    for path in [runtime, *headers]:
        inputs.update(path.read_bytes())
    try:
        library = _cache_directory() / f"{inputs.hexdigest()}.so"
        if not library.exists():
            _compile(source, runtime, library)
        library.touch()
        _forget_old_programs(library.parent)
    except OSError as error:
        raise TxtriageError(
            f"Cannot cache the compiled program: {error}. Set XDG_CACHE_HOME to your own folder."
        ) from None
    return library


def _cache_directory() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = home / "txtriage" / f"programs-{os.geteuid()}"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The switch runs what it finds here, often as root.
    if directory.stat().st_uid != os.geteuid() or directory.stat().st_mode & 0o022:
        raise PermissionError(f"other users can write to {directory}")
    return directory


def _compile(source: str, runtime: Path, library: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    log.info("Compiling the program with %s. The result is cached.", compiler[0])
    with tempfile.TemporaryDirectory(dir=library.parent) as directory:
        code, output = Path(directory, "program.cc"), Path(directory, "program.so")
        code.write_text(source)
        files = [f"-I{installed('include')}", str(code), str(runtime), "-o", str(output)]
        command = [*compiler, *_FLAGS, *files]
        try:
            subprocess.run(
                command, check=True, capture_output=True, text=True, timeout=COMPILE_TIMEOUT_S
            )
        except FileNotFoundError:
            raise TxtriageError(
                f"A program of your own needs a C++20 compiler, and there is no {compiler[0]}. "
                "Install one (apt install g++), or name it in CXX."
            ) from None
        except subprocess.TimeoutExpired:
            raise TxtriageError(f"The program did not compile in {COMPILE_TIMEOUT_S} s.") from None
        except subprocess.CalledProcessError as error:
            raise TxtriageError(
                f"{compiler[0]} could not compile the translated program:\n{error.stderr[:2000]}"
            ) from None
        output.replace(library)


def _forget_old_programs(directory: Path) -> None:
    by_last_use = sorted(directory.glob("*.so"), key=lambda path: path.stat().st_mtime)
    for path in by_last_use[:-MAX_CACHED_PROGRAMS]:
        path.unlink(missing_ok=True)
