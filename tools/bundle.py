"""Packs an install, with the libraries that it needs, for a host that has only CUDA and the C and C++ run times.

Usage: bundle.py BUILD_DIR [TARBALL]
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ON_HOST = re.compile(r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so|libcu(da|fft|blas)|libnv")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def needs(binary: Path) -> dict[str, Path]:
    found = {
        name: Path(path)
        for name, path in re.findall(r"(\S+) => (\S+)", output("ldd", binary))
        if not ON_HOST.match(name)
    }
    if missing := [name for name, path in found.items() if not path.is_absolute()]:
        raise SystemExit(f"{binary.name} needs {', '.join(missing)}, which this machine lacks")
    return found


def keep_licence(library: Path, folder: Path) -> None:
    """Where there is a Debian package to take it from."""
    if not shutil.which("dpkg"):
        return
    owners = subprocess.run(["dpkg", "-S", f"*/{library.resolve().name}"], capture_output=True, text=True, check=False)
    package = owners.stdout.split(":")[0]
    if (licence := Path("/usr/share/doc", package, "copyright")).is_file():
        folder.mkdir(exist_ok=True)
        shutil.copy(licence, folder / package)


def gather(prefix: Path) -> None:
    deps = prefix / "lib/millrace/deps"
    deps.mkdir()
    # The MPI module must use the cluster's own MPI.
    libraries = (path for path in prefix.rglob("*.so*") if not path.is_symlink() and path.stem != "mpi_transport")
    binaries = [prefix / "bin/pipeline", *libraries]
    for name, path in {name: path for binary in binaries for name, path in needs(binary).items()}.items():
        shutil.copyfile(path, deps / name)
        keep_licence(path, prefix / "share/millrace/licences")
    for binary in [*binaries, *deps.iterdir()]:
        folders = f"$ORIGIN/{os.path.relpath(deps, binary.parent)}:/usr/local/cuda/lib64"
        output("patchelf", "--set-rpath", folders, binary)


def main() -> None:
    build = Path(sys.argv[1])
    name = f"millrace-{output(build / 'bin/pipeline', '--version').split()[-1]}-{platform.machine()}"
    tarball = Path(sys.argv[2]) if len(sys.argv) > 2 else build / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory() as temporary:
        prefix = Path(temporary, name)
        output("cmake", "--install", build, "--prefix", prefix, "--strip")
        gather(prefix)
        with tarfile.open(tarball, "w:gz", compresslevel=6) as archive:
            archive.add(prefix, name)
    print(tarball)


if __name__ == "__main__":
    main()
