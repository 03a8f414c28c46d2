"""Changes of map's `constants` by a schedule and by commands."""

import json

import numpy as np
import pytest
from program import SINK, assert_close, noise, wide, windows
from test_control import PIPED, TONE, controlled, frames_changed, scheduled


def formula(name, expr, **constants):
    return {"name": name, "type": "map", "expr": expr} | ({"constants": constants} if constants else {})


@pytest.mark.parametrize("engine", [{"block": 1000}, {"block": "1MiB"}, {"block": 3000, "fuse": False}])
def test_some_constants_change_at_their_frame_whatever_is_fused(program, engine):
    x = noise(4000)
    stages = [
        {"type": "file_source", "path": program.save("in.npy", x)},
        formula("a", "x + k", k=1),
        formula("b", "x * g + c", g=1, c=0),
        formula("c", "x * g", g=2),
        {"type": "fir", "taps": [1, 2, 3]},
        formula("d", "x * g", g=1),
        {"type": "fft", "size": 64, "hop": 32},
        formula("e", "x * g", g=1),
        SINK,
    ]
    changes = [(77, "b", {"g": 3}), (78, "b", {"c": 5}), (501, "c", {"g": 0}), (503, "c", {"g": -1})]
    changes += [(2001, "d", {"g": 4}), (50, "e", {"g": 2})]
    program.run(scheduled(stages, *[(at, {f"{name}.constants": new}) for at, name, new in changes]), engine=engine)
    n = np.arange(4000)
    y = ((wide(x) + 1) * np.where(n < 77, 1, 3) + 5 * (n >= 78)) * np.select([n < 501, n < 503], [2, 0], -1)
    spectra = np.fft.fft(windows(np.convolve(y, [1, 2, 3])[:4000] * np.where(n < 2001, 1, 4), 64, 32))
    spectra[50:] *= 2
    assert_close(program.load(), spectra)
    assert sorted(frames_changed(program)) == sorted(at for at, _, _ in changes)


def test_only_a_map_that_may_change_is_kept_from_being_absorbed(cpu):
    stages = [TONE, formula("a", "x * g", g=2), formula("b", "x * g", g=3), formula("c", "x + 1"), SINK]

    def absorbed(config, *arguments):
        cpu.run(config, *arguments)
        return [stage["name"] for stage in cpu.report["stages"] if stage.get("fused_into")]

    assert absorbed(stages) == ["b", "c"]
    assert absorbed(scheduled(stages, (5, {"a.constants": {"g": 1}}))) == ["b", "c"]
    assert absorbed(scheduled(stages, (5, {"b.constants": {"g": 1}}))) == ["a", "c"]
    assert absorbed(stages, "--control=run.sock") == ["c"]


def test_get_shows_all_constants_and_a_refusal_takes_back_only_those_that_were_named(program):
    files = [program.save(name, np.float32(value)) for name, value in (("h.npy", 2), ("k.npy", 1))]
    stages = [PIPED, formula("a", "x * g * h + c", g=1, h=files[0], c=0), formula("b", "x * k", k=files[1])]
    process = controlled(program, [*stages, formula("plain", "x * t ** 0"), SINK])
    # Without its file, a stage cannot be tried beforehand.
    for name in files:
        (program.folder / name).unlink()
    program.call("set", "run.sock", "a.constants={g: 3}")
    program.call("set", "run.sock", "a.constants={c: 7}", "b.constants={k: [1, 2]}", status=2)
    assert "must stay" in program.log
    program.call("set", "run.sock", "a.constants={c: 1}", "--at=2")
    expected = {"a.constants": {"g": 3, "h": "h.npy", "c": 0}, "b.constants": {"k": "k.npy"}}
    assert json.loads(program.call("get", "run.sock")) == expected
    program.finish(process, feed=np.ones(4, np.complex64).tobytes())
    assert program.load().tolist() == [6, 6, 7, 7]


def test_one_constant_is_named_with_a_dot_and_may_have_a_unit(cpu):
    config = scheduled([PIPED, formula("m", "x * g + c", g=1, c=0), SINK], (2, {"m.constants.g": "3 ms"}))
    process = controlled(cpu, config, "--set=m.constants.g=${2 * 2}", "--set=m.constants.c=2kHz")
    assert json.loads(cpu.call("get", "run.sock", "m.constants")) == {"g": 4, "c": 2000}
    cpu.call("set", "run.sock", "m.constants.g=5", "m.constants.h=1", status=2)
    cpu.call("set", "run.sock", "m.constants.g=6", "m.constants.c=0")
    assert cpu.call("get", "run.sock", "m.constants.g") == "6\n"
    cpu.finish(process, feed=np.ones(3, np.complex64).tobytes())
    assert np.allclose(cpu.load(), [6, 6, 0.003])


@pytest.mark.parametrize(
    ("expr", "first", "later", "message"),
    [
        ("x * g", {"g": 1}, {"gain": 2}, "no constant 'gain'; it has g"),
        ("x * g", {"g": 1}, {"g": [1, 2]}, "must stay []"),
        ("x * g", {"g": 1}, {"g": "1j"}, "was real"),
        ("x * g", {"g": 1}, 3, "expected a map"),
        ("x * 2", {}, {"g": 1}, "no live parameter"),
        ("g * log10(abs(x))", {"g": 20}, {"g": 1}, "no longer be in dB"),
        ("where(g, x, abs(x))", {"g": 1}, {"g": 0}, "another centre frequency or sideband"),
        ("where(g, x, conj(x))", {"g": 1}, {"g": 0}, "another centre frequency or sideband"),
        ("g * log10(abs(x)) + c", {"g": 20, "c": 0}, {"g": 10, "c": -30}, None),
        ("x * g + c", {"g": 1, "c": 1}, {"g": 0}, None),
        ("where(g, x, abs(x))", {"g": 0}, {"g": 1}, None),
    ],
)
def test_later_constants_must_fit_and_leave_the_description_true(cpu, expr, first, later, message):
    source = TONE | {"shape": [2], "center_frequency": 1e6, "sideband": "lower"}
    config = scheduled([source, formula("m", expr, **first), SINK], (5, {"m.constants": later}))
    cpu.run(config, status=2 if message else 0)
    assert (message or "changes at frame 5") in cpu.log
    assert (cpu.folder / "out.npy").exists() == (message is None)
