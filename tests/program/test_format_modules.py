"""The formats and stages whose libraries a machine may lack."""

import json
import shutil

import numpy as np
import pytest
from program import BUILD, Program

HEADS = {
    "hdf5": b"\x89HDF\r\n\x1a\n",
    "flac": b"fLaC\0\0\0\x22",
    "psrfits": b"SIMPLE  =".ljust(80) + b"FITSTYPE= 'PSRFITS'",
}
each_format = pytest.mark.parametrize(
    ("name", "library", "package"),
    [
        ("hdf5", b"libhdf5", "libhdf5-dev"),
        ("flac", b"libsndfile", "libsndfile1-dev"),
        ("psrfits", b"libcfitsio", "libcfitsio-dev"),
    ],
)


@pytest.fixture
def bare(tmp_path):
    """An install with the file plugin, and without its modules."""
    for part in ("bin/pipeline", "lib/millrace/plugins/file.so"):
        (tmp_path / part).parent.mkdir(parents=True)
        shutil.copy(BUILD / part, tmp_path / part)
    with Program(tmp_path, "cpu", tmp_path / "bin/pipeline") as made:
        yield made


@pytest.mark.parametrize("path", ["out.h5", "out.uvh5"])
def test_other_formats_need_no_module_and_an_hdf5_sink_says_what_to_install(bare, path):
    assert np.array_equal(bare.apply(np.arange(5)), np.arange(5))
    bare.run([{"type": "file_source", "path": "in.npy"}, {"type": "file_sink", "path": path}], status=2)
    assert "libhdf5-dev" in bare.log
    assert not (bare.folder / path).exists()


@each_format
def test_a_file_says_what_to_install_if_its_module_or_its_library_is_missing(bare, name, library, package):
    data = HEADS[name] + bytes(99)
    assert f"built without {library.decode()}; install it ({package}" in bare.read(data, status=2)
    module = f"lib/millrace/plugins/formats/{name}.so"
    if not (BUILD / module).exists():
        pytest.skip(f"built without {package}")
    (bare.folder / module).parent.mkdir()
    bare.write(module, (BUILD / module).read_bytes().replace(library, library.upper()))
    assert "cannot be loaded" in bare.read(data, status=2)
    assert package in bare.log


@pytest.mark.parametrize(
    ("stage", "library", "package"),
    [
        ({"type": "soapy_source", "device": "absent"}, b"libSoapySDR", "libsoapysdr-dev"),
        ({"type": "zmq_source", "listen": 0, "dtype": "u8"}, b"libzmq", "libzmq3-dev"),
    ],
)
def test_a_stage_says_what_to_install_if_its_module_or_its_library_is_missing(bare, stage, library, package):
    name = stage["type"].removesuffix("_source")
    plugins = bare.folder / "lib/millrace/plugins"
    shutil.copy(BUILD / f"lib/millrace/plugins/{name}.so", plugins)
    assert stage["type"] in bare.call("stages")
    config = bare.write("job.yaml", json.dumps({"stages": [stage, {"type": "null_sink"}]}).encode())
    bare.call("check", config, status=2)
    assert f"built without {library.decode()}; install it ({package}" in bare.log
    module = f"lib/millrace/plugins/bindings/{name}.so"
    if not (BUILD / module).exists():
        pytest.skip(f"built without {package}")
    (plugins / "bindings").mkdir()
    bare.write(module, (BUILD / module).read_bytes().replace(library, library.upper()))
    bare.call("check", config, status=2)
    assert "cannot be loaded" in bare.log
    assert package in bare.log
