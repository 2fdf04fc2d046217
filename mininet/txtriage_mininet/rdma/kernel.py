"""The guest's kernel and initial file system, made from Debian's packages without installing."""

import lzma
import os
import re
import shutil
import subprocess
import tarfile
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from txtriage_base.errors import TxtriageError
from txtriage_mininet.privilege import root_path

METAPACKAGE = "linux-image-amd64"
# Soft-RoCE asks for its CRC by name, and the guest cannot load modules on demand.
MODULES = (
    *("virtio_pci", "virtio_net", "virtio_console", "9pnet_virtio", "9p"),
    *("crc32_generic", "rdma_rxe", "veth"),
)
# Most of the package is drivers for hardware that the guest lacks, and slow to write and index.
UNNEEDED = re.compile(
    r"/kernel/(sound/|drivers/(?!virtio/|char/|infiniband/(core|sw)/|net/[^/]+$))"
)


def unpack_kernel(cache: Path, package: Path | None = None) -> Path:
    """Return a directory with `vmlinuz` and `modules/`, from `package` or else from apt."""
    unpacked = cache / (package.stem if package else METAPACKAGE)
    if unpacked.is_dir():
        return unpacked
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache) as name:
        scratch = Path(name).absolute()
        root, kept = scratch / "root", scratch / "kept"
        _extract(package or _download(scratch), root)
        _keep_modules(root, kept / "modules")
        shutil.copyfile(next(root.glob("boot/vmlinuz-*")), kept / "vmlinuz")
        kept.rename(unpacked)
    return unpacked


def pack_initrd(kernel: Path, command: str, initrd: Path) -> None:
    """The guest runs the shell command in this machine's file system, and then powers off."""
    with TemporaryDirectory() as name:
        root = Path(name)
        shutil.copytree(kernel / "modules", root / "modules")
        shutil.copy(_locate("busybox"), root / "busybox")
        (root / "command").write_text(command)
        (root / "init").write_bytes(files(__package__).joinpath("init.sh").read_bytes())
        (root / "init").chmod(0o755)
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        archive = _run("busybox", "cpio", "-o", "-H", "newc", cwd=root, text=names)
        initrd.write_bytes(archive)


def _download(scratch: Path) -> Path:
    """The package lists are our own: the machine's may be stale, and renewing them needs root."""
    (scratch / "lists/partial").mkdir(parents=True)
    private = (f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}")
    _run("apt-get", *private, "update")
    depends = _run("apt-cache", *private, "depends", METAPACKAGE).decode()
    if not (image := re.search(r"linux-image-\d\S*", depends)):
        raise TxtriageError(f"apt does not know {METAPACKAGE}. Is this Debian on x86-64?")
    _run("apt-get", *private, "download", image[0], cwd=scratch)
    return next(scratch.glob("*.deb"))


def _extract(package: Path, root: Path) -> None:
    argv = [_locate("dpkg-deb"), "--fsys-tarfile", str(package)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as unpacker:
        try:
            with tarfile.open(fileobj=unpacker.stdout, mode="r|") as archive:
                for member in archive:
                    wanted = member.isfile() and not UNNEEDED.search(member.name)
                    if wanted and (file := archive.extractfile(member)):
                        path = root / os.path.normpath(f"/{member.name}").lstrip("/")
                        path.parent.mkdir(parents=True, exist_ok=True)
                        path.write_bytes(file.read())
        except tarfile.TarError as error:
            raise TxtriageError(f"{package} is not a whole Debian package: {error}.") from None


def _keep_modules(root: Path, kept: Path) -> None:
    """Copy MODULES and what they depend on, numbered in the order to load them."""
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    if not (versions := list(root.glob("lib/modules/*"))):
        raise TxtriageError("The package holds no kernel modules. Name one of Debian's images.")
    version = versions[0].name
    _run("depmod", "--basedir", root, version)
    listing = _run(
        *("modprobe", "--config", "/dev/null", "--dirname", root, "--set-version", version),
        *("--show-depends", "--all", *MODULES),
    )
    kept.mkdir(parents=True)
    paths = dict.fromkeys(re.findall(r"^insmod (.+?) *$", listing.decode(), re.MULTILINE))
    for index, path in enumerate(map(Path, paths)):
        stored = path.read_bytes()
        module = lzma.decompress(stored) if path.suffix == ".xz" else stored
        (kept / f"{index:02}-{path.name.removesuffix('.xz')}").write_bytes(module)


def _locate(tool: str) -> str:
    if path := shutil.which(tool, path=root_path()):
        return path
    raise TxtriageError(f"The guest needs {tool}. On Debian, `make test-rdma` installs it.")


def _run(tool: str, *arguments: str | Path, cwd: Path | None = None, text: str = "") -> bytes:
    argv = [_locate(tool), *arguments]
    done = subprocess.run(argv, input=text.encode(), capture_output=True, cwd=cwd)
    if done.returncode != 0:
        complaint = done.stderr.decode(errors="replace").strip()
        raise TxtriageError(f"Preparing the guest's kernel, {tool} failed: {complaint}")
    return done.stdout
