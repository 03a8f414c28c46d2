"""WAV and SIGPROC imply each frame's time by its place, which must be true after frames are left out."""

import json

import make
import numpy as np
import pytest
import wire
from outputs import SAMPLES, contents, sink
from program import BUILD, wait_until
from receive import counted, receive
from scipy.io import wavfile

pytestmark = pytest.mark.filterwarnings("ignore:Chunk .* not understood")
SKIPPING = {"protocol": "counter", "dtype": "i16", "sample_rate": 1000, "on_loss": "skip", "reorder": 1}
both_formats = pytest.mark.parametrize("ending", ["wav", "fil"])


def packets(numbers, frames=10):
    """Each sample is its packet's number, plus 1."""
    return [counted(int(number), np.full(frames, number % 30_000 + 1, "<i2").tobytes()) for number in numbers]


def with_silence(numbers, frames=10):
    values = np.zeros(numbers[-1] + 1)
    values[numbers] = np.array(numbers) + 1
    return values.repeat(frames)


def starts(program, names):
    """In seconds since the first."""
    times = [np.datetime64(program.info(name)["start_time"][:-1]) for name in names]
    return [(time - times[0]) / np.timedelta64(1, "s") for time in times]


@both_formats
def test_thousands_of_small_drops_make_one_file_with_each_frame_in_its_place(cpu, ending):
    numbers = [0, 1, *(2 + np.flatnonzero(np.random.default_rng(0).random(10_000) < 0.6))]
    receive(cpu, packets(numbers), SKIPPING, sink(f"out.{ending}"))
    assert cpu.counts("out") == {"frames_filled": 10 * (numbers[-1] + 1 - len(numbers))}
    assert list(contents(cpu.folder, "out*")) == [f"out.{ending}"]
    assert np.array_equal(cpu.read(f"out.{ending}"), with_silence(numbers))


@both_formats
@pytest.mark.parametrize("roll", [{"roll_time": 0.025}, {"roll_time": 0.02}, {"roll_size": 500}])
def test_files_roll_over_within_the_silence(cpu, ending, roll):
    numbers = [0, 1, 4, 5, 40, 42]
    receive(cpu, packets(numbers), SKIPPING, sink(f"out.{ending}", **roll))
    assert np.array_equal(cpu.read(f"out_*.{ending}"), with_silence(numbers))
    names = list(contents(cpu.folder, "out_*"))
    lengths = [cpu.info(name)["frames"] for name in names]
    assert starts(cpu, names) == pytest.approx(np.cumsum([0, *lengths[:-1]]) / 1000, abs=2e-6)
    assert len(set(lengths[:-1])) == 1


@both_formats
def test_a_long_drop_starts_a_file_with_the_true_time(cpu, ending):
    receive(cpu, packets([0, 1, 2, 20_000, 20_001, 20_002], 500), SKIPPING, sink(f"out.{ending}"))
    assert not cpu.counts("out")
    names = list(contents(cpu.folder, "out*"))
    assert starts(cpu, names) == pytest.approx([0, 10_000], abs=2e-6)
    assert [cpu.read(name)[::500].tolist() for name in names] == [[1, 2, 3], [20_001, 20_002, 20_003]]


def test_a_long_drop_down_a_pipe_is_filled(cpu):
    numbers = [0, 1, 2, 20_000, 20_001, 20_002]
    source = {"name": "in", "type": "udp_source", "pcap": cpu.write("in.pcap", wire.pcap(packets(numbers, 500)))}
    data = cpu.run([source | SKIPPING, sink("-", format="wav")])
    assert np.array_equal(cpu.read(data, piped=True), with_silence(numbers, 500))


def test_the_silence_of_8_bit_wav_is_128(cpu):
    datagrams = [counted(number, [5] * 2) for number in (0, 1, 3)]
    receive(cpu, datagrams, SKIPPING | {"dtype": "i8"}, sink("out.wav"))
    assert wavfile.read(cpu.folder / "out.wav")[1].tolist() == [133] * 4 + [128] * 2 + [133] * 2


def test_drops_of_a_fraction_of_a_frame_do_not_add_up(cpu):
    numbers = [number for number in range(3000) if number % 7 != 3]
    means = {"name": "means", "type": "integrate", "count": 32}
    sinks = [sink("out.fil") | {"from": "means"}, sink("out.jsonl", name="lines") | {"from": "means"}]
    receive(cpu, packets(numbers), SKIPPING, means, *sinks)
    times = [json.loads(line)["time"] for line in (cpu.folder / "out.jsonl").read_text().splitlines()]
    assert np.flatnonzero(cpu.read("out.fil")) * 0.032 == pytest.approx(times, abs=0.0161)


def test_frames_after_those_that_a_lossy_branch_dropped_are_in_their_place(cpu):
    samples = np.arange(1, 2_000_001, dtype=np.int32)
    source = {"name": "in", "type": "file_source", "path": cpu.save("in.npy", samples), "sample_rate": 1000}
    stalled = {"name": "slow", "type": "troubled", "trouble": "hangs", "from": "in", "overflow": "drop"}
    stages = [source | {"repeat": 8}, {"type": "file_sink", "path": "-"}, stalled, sink("out.wav") | {"from": "slow"}]
    process = cpu.start(stages, f"--plugin-dir={BUILD}/tests/troubled", engine={"block": "20KiB"})
    # The pipe holds the source back, so the branch wakes in mid-stream.
    process.stdout.read(4 * samples.nbytes)
    (cpu.folder / "go on").touch()
    wait_until(lambda: (cpu.folder / "out.wav").stat().st_size > 10_000)
    cpu.finish(process)
    found = wavfile.read(cpu.folder / "out.wav")[1]
    [kept] = found.nonzero()
    assert cpu.counts("out")["frames_filled"] == len(found) - len(kept) > 0
    assert len(kept) + cpu.counts("slow")["frames_dropped"] == 8 * len(samples)
    assert np.array_equal(found[kept], kept % len(samples) + 1)


@both_formats
def test_a_jump_in_a_recording_with_no_date_starts_a_new_file(cpu, ending):
    cpu.write("in.sigmf-data", SAMPLES.tobytes())
    captures = [{"sample_start": 0}, {"sample_start": 1000, "global_index": 5000}]
    path = cpu.write("in.sigmf-meta", make.sigmf("ri16_le", captures, sample_rate=1000))
    cpu.run([{"name": "in", "type": "file_source", "path": path}, sink(f"out.{ending}")])
    assert [cpu.info(name)["frames"] for name in contents(cpu.folder, "out*")] == [1000, 2000]
