"""Configs and tables of numbers, as people type them and their programs save them."""

import resource

import make
import numpy as np
import pytest
from program import SINK, WRAPPER, is_sanitized

CONFIG = """vars: {n: "4"}
stages:
  - &source {name: in, type: File_Source, path: "~/mes données.bin", dtype: CF32, sample_rate: 2.4 MHz}
  - type: FFT
    size: ${n}
    window: BoxCar
    inverse: No
  - {type: file_sink, path: out.npy}
  - {<<: *source, name: again}
  - {type: null_sink}
"""


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        CONFIG.replace("\n", "\r").encode(),
        CONFIG.encode("utf-16"),
        CONFIG.replace("  ", "\xa0 ").replace(" MHz", "\xa0MHz").encode(),
        ("\ufeff# ček 슠\n" + CONFIG).replace("\n", "\r\n").encode("utf-16-be"),
        "# 5 µs\n".encode("latin-1") + CONFIG.encode(),
    ],
    ids=["plain", "bom and crlf", "cr", "utf-16", "no-break spaces", "utf-16, big-endian", "a comment in latin-1"],
)
def test_a_config_however_it_was_saved(cpu, saved):
    cpu.write("mes données.bin", np.ones(4, np.complex64).tobytes())
    cpu.call(cpu.write("job.yaml", saved), "--set=engine.backend=cpu", env={"HOME": str(cpu.folder)})
    assert cpu.load().tolist() == [[4, 0, 0, 0]]


@pytest.mark.parametrize(
    ("saved", "where"),
    [
        (CONFIG.encode("latin-1"), "job.yaml:3:49"),
        (CONFIG.encode() + b"  - type: fft" + bytes(100), "job.yaml"),
        (make.npy(np.ones(100)), "job.yaml"),
        (make.riff(make.wav_format(1, 1), make.chunk(b"data", bytes(100))), "job.yaml"),
        (np.random.default_rng(1).bytes(10_000), "job.yaml"),
    ],
    ids=["latin-1", "zeros at the end", "npy", "wav", "noise"],
)
def test_a_config_that_is_not_text_is_refused(cpu, saved, where):
    cpu.call(cpu.write("job.yaml", saved), status=2)
    assert where in cpu.log and "is not text" in cpu.log


@pytest.mark.parametrize(
    ("typed", "instead", "cause"),
    [
        ("    size", "\tsize", "indent with spaces, not tabs"),
        ("vars:", "```yaml\nvars:", "remove the lines of ```"),
        ('{n: "4"}', '{n: "4"}\n...\n,', "a stray character"),
        ("    inverse: No", "    size: 8", "'size' is given twice"),
        ("BoxCar", "[kaiser, 8,6]", "'8,6' looks like a decimal comma"),
        ('"~/mes données.bin"', "*.bin", "put quotes around a pattern"),
        ("2.4 MHz", "2,4 MHz", "without a comma"),
        ("2.4 MHz", '"2,4 MHz"', "write a decimal point"),
    ],
)
def test_a_slip_is_named(cpu, typed, instead, cause):
    cpu.run(CONFIG.replace(typed, instead), status=2)
    assert cause in cpu.log


REAL = [[0.5, -1], [2000, 0.25]]
COMPLEX = [[1 + 2j, -0.5j], [3, 1e-3 - 1j]]
TABLES = {
    "savetxt": ("# made by us\n5.000000e-01 -1.000000e+00\n2.000000e+03 2.500000e-01\n", REAL),
    "savetxt, complex": (
        " (1.0e+00+2.0e+00j)  (-0.0e+00-5.0e-01j)\n (3.0e+00+0.0e+00j)  (1.0e-03+-1.0e+00j)\n",
        COMPLEX,
    ),
    "MATLAB save": ("   5.0000000e-01  -1.0000000e+00\t\r\n   2.0000000e+03   2.5000000e-01\t\r\n", REAL),
    "MATLAB writematrix": ("1+2i,-0-0.5i\n3+0i,0.001-1i", COMPLEX),
    "MATLAB display": ("% W\n 1.0 + 2.0i   0.0 - 0.5i\n 3.0 + 0.0i   0.001 - 1.0i\n", COMPLEX),
    "spreadsheet": ('\ufeffWeights,,\r\nfirst,second,\r\n"0.5",-1,\r\n2E+03,.25,\r\n,,\r\n', REAL),
    "decimal commas": ("sep=;\n0,5;\u22121\n2000;0,25\n", REAL),
    "quoted decimal commas": ('"0,5",-1\n2000,"0,25"\n', REAL),
    "tabs": ("0,5\t-1\r2000\t0,25\r", REAL),
    "pandas, no index": ("0,1\n0.5,-1.0\n2000.0,0.25\n", REAL),
    "pandas": (",0,1\n0,0.5,-1.0\n1,2000.0,0.25\n", REAL),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", TABLES)
def test_weights_as_text(cpu, name, encoding):
    text, expected = TABLES[name]
    path = cpu.write("weights.txt", (text if encoding == "utf-8" else text.lstrip("\ufeff")).encode(encoding))
    assert cpu.apply(np.eye(2), {"type": "matmul", "weights": path}).T.tolist() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_taps_are_decoded_by_their_byte_order_mark(cpu, encoding):
    path = cpu.write("h.txt", "\ufeffGewichte für µ\r\n0.5\r\n\u22121\u00a0\r\n".encode(encoding))
    assert cpu.apply(np.eye(3)[0], {"type": "fir", "taps": path}).tolist() == [0.5, -1, 0]


def test_utf_16_that_is_cut_short_is_refused(cpu):
    path = cpu.write("h.txt", "0.5\n12".encode("utf-16")[:-1])
    cpu.run([{"type": "signal_source"}, {"type": "fir", "taps": path}, SINK], status=2)
    assert "not valid UTF-16 at byte 12" in cpu.log


def test_a_heading_in_another_encoding_does_no_harm(cpu):
    path = cpu.write("h.txt", "Stärke é\n0.5\n-1\n".encode("cp1252"))
    assert cpu.apply(np.eye(3)[0], {"type": "fir", "taps": path}).tolist() == [0.5, -1, 0]


@pytest.mark.parametrize("text", ["0.5\n-1\n2\n", "tap\n0.5\n-1\n2", "0.5, -1, 2"])
def test_taps_and_constants_may_be_a_row_or_a_column(cpu, text):
    path = cpu.write("h.csv", text.encode())
    assert cpu.apply(np.eye(3)[0], {"type": "fir", "taps": path}).tolist() == [0.5, -1, 2]
    assert cpu.apply(np.ones((1, 3)), {"type": "map", "expr": "x*h", "constants": {"h": path}}).tolist() == [
        [0.5, -1, 2]
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,5\n0,25\n", "if its commas are decimal ones"),
        ("1\n0,25\n", "if a comma is a decimal one"),
        ("0;0.5\n1;2\n2;0.5\n", "if its first column numbers the rows"),
        ("1\n2x\n3\n", "line 2 has '2x', which is not a number"),
        ("1\n#DIV/0!\n3\n", "line 2 has '#DIV/0!'"),
        ("1,,3\n", "line 1 has an empty cell"),
        ("n/a,2\n3,4\n", "line 1 has 'n/a'"),
        ("O.25\n1\n", "line 1 has 'O.25'"),
        ('1\n""\n3\n', "line 2 has an empty cell"),
        ("1\n(6)\n", "line 2 has '(6)'"),
        ('"1,024"\n"512"\n', "or mark thousands"),
        ("\n", "no numbers"),
        ("Our filter\n0\n0,05\n", "write its 0 as 0.0"),
        ("0\n0.5\n", "write its 0 as 0.0"),
        ("0\n0.5\n1.0\n", "write its 0 as 0.0"),
        ("0,1,2\n0.5,0.25,0.125\n", "may be values or pandas' column numbers"),
        ("N = 2\n1\n2\n", "line 1, 'N = 2', has a number among words"),
        ("taps: 5\n1\n2\n", "start it with #"),
        ("radix=16;\ncoefdata=10,\n11;\n", "line 1, 'radix=16;'"),
    ],
)
def test_a_table_that_is_unclear_is_refused(cpu, text, cause):
    cpu.run([{"type": "signal_source"}, {"type": "fir", "taps": cpu.write("h.csv", text.encode())}, SINK], status=2)
    assert cause in cpu.log


@pytest.mark.parametrize(
    ("text", "taps"),
    [
        ("0\n0.5\n1.0\n0.5\n0\n", [0, 0.5, 1, 0.5, 0]),
        ("0\n0.5\n1\n0.5\n", [0, 0.5, 1, 0.5]),
        ("0\n1\n2\n", [0, 1, 2]),
        ("0.0\n0.5\n1.0\n", [0, 0.5, 1]),
        ('Lowpass\n""\ntap\n0.5\n2\n', [0.5, 2]),
        ("h1\n0\n0.5\n", [0, 0.5]),
        ("Tiefpass\n0,0625\n1\n-0,25\n", [0.0625, 1, -0.25]),
        (",0\n0,0.0\n1,0.5\n", [0, 0.5]),
        ("h = 5\n3\n2\n", [5, 3, 2]),
        ("h =\n\n   5\n   3\n", [5, 3]),
        ("% Order 2\nNum = [5, 3, 2];\n", [5, 3, 2]),
        ("coefdata=5,\n3,\n2;\n", [5, 3, 2]),
        ("; 4 taps\nRadix = 10;\nCoefData = 5, -3,\n2, 1;\n; made in 2024\n", [5, -3, 2, 1]),
    ],
)
def test_the_first_tap_is_kept(cpu, text, taps):
    found = cpu.apply(np.eye(6)[0], {"type": "fir", "taps": cpu.write("h.txt", text.encode())})
    assert found.tolist() == taps + [0] * (6 - len(taps))
    assert "warning" not in cpu.log


def aliases(leaf):
    levels = "".join(f"  v{n + 1}: &v{n + 1} [{', '.join([f'*v{n}'] * 10)}]\n" for n in range(12))
    return f"vars:\n  v0: &v0 {leaf}\n{levels}".encode()


def in_archive(meta):
    return make.tar({"a.sigmf-meta": meta})


BEYOND_LIMITS = {
    "nested more than 64 deep": ("check", b"stages: " + b"[" * 100_000),
    "more than 1000000 values": ("check", aliases("x")),
    "input: more than 1000000 values": ("check", b"stages:\n- {type: fir, taps: [" + b"0," * 8_000_000 + b"]}"),
    "more than 64 MiB of text": ("check", aliases("x" * 100_000)),
    "the limit is 1 MiB": ("info", b"\x93NUMPY\2\0\xff\xff\xff\xff"),
    "too many dimensions": ("info", make.npy(np.zeros([1] * 30))),
    "the limit is 2^40 elements": ("info", make.npy(np.zeros((0, 1 << 25, 1 << 25), np.uint8))),
    "from 1 to 16777216": ("info", make.dada(b"", HDR_SIZE=1 << 40)),
    "more than 8192 cards": ("info", b"A       = 1".ljust(80) * 9000),
    "the limit is 4096": ("info", b"\x0c\0\0\0HEADER_START\xff\xff\xff\x7f"),
    "more than 65536 chunks": ("info", make.riff(make.wav_format(1, 1), make.chunk(b"JUNK", b"") * 70_000)),
    "values are nested more than 64": ("info", in_archive(b'{"global":' + b"[" * 1_000_000)),
    "more than 8000000 values": ("info", in_archive(b'{"global":[' + b"0," * 9_000_000)),
}


@pytest.mark.parametrize("cause", BEYOND_LIMITS)
def test_what_is_beyond_a_limit_is_refused_in_little_memory(cpu, cause):
    def cap():
        if not WRAPPER and not is_sanitized():
            resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))

    command, data = BEYOND_LIMITS[cause]
    cpu.call(command, cpu.write("input", data), status=2, preexec_fn=cap)
    assert cause in cpu.log


def test_a_formula_with_commas_is_said_to_need_quotes(cpu):
    config = "stages: [{type: signal_source}, {type: map, expr: clip(real(x), 0, 1)}, {type: null_sink}]"
    cpu.call("check", cpu.write("job.yaml", config.encode()), status=2)
    assert "needs quotes" in cpu.log


def test_a_stage_that_cannot_give_one_result_is_named_before_the_run(cpu):
    stages = "{type: signal_source, frames: 80}, {type: fft, size: 10}, {type: integrate, count: 9}"
    config = f"stages: [{stages}, {{type: null_sink}}]"
    cpu.call("check", cpu.write("job.yaml", config.encode()))
    assert "stage 'integrate' will give nothing: one result needs 9 frames, and its input has only 8" in cpu.log
    cpu.call("check", "job.yaml", "--set=integrate.tail=keep")
    assert "nothing" not in cpu.log
