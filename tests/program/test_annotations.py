"""file_sink makes each event of its second input an annotation of a SigMF recording."""

import json
import resource
import signal

import numpy as np
import pytest
from program import noise, wait_until
from receive import counted, listen, send
from tables import TABLING, events
from test_captures import note, record, stamp

OUT = {"name": "out", "type": "file_sink", "from": ["in", "events"], "path": "out.sigmf-meta"}
FIND = [{"type": "detect", "threshold": 0.5}, {"name": "events", "type": "cluster"}]


def source(program, samples, *arguments):
    return {"name": "in", "type": "file_source", "path": record(program, samples, *arguments)}


def annotations(program, name="out"):
    return json.loads((program.folder / f"{name}.sigmf-meta").read_text())["annotations"]


def spans(notes):
    return [(each["core:sample_start"], each["core:sample_count"]) for each in notes]


def test_an_event_keeps_its_columns_among_the_recordings_own_annotations(cpu):
    columns = {"time": [0.01, 0.03], "duration": [0.005, 0], "frequency_low": [-5, np.nan], "frequency_high": [7.5, 1]}
    table = events(cpu, **columns, **{'a "b"': [1e6, np.inf]})
    cpu.run([source(cpu, np.zeros(100), [], [note(20, 3)]), *table, OUT], TABLING)
    meta = json.loads((cpu.folder / "out.sigmf-meta").read_text())
    assert meta["global"]["core:extensions"] == [{"name": "millrace", "version": "1.0.0", "optional": True}]
    first = {"time": 0.01, "duration": 0.005, "frequency_low": -5, "frequency_high": 7.5, 'a "b"': 1000000}
    second = {"time": 0.03, "duration": 0, "frequency_low": None, "frequency_high": 1, 'a "b"': None}
    assert meta["annotations"] == [
        note(10, 5, "event") | {"core:freq_lower_edge": -5, "core:freq_upper_edge": 7.5, "millrace:event": first},
        note(20, 3),
        note(30, 1, "event") | {"millrace:event": second},
    ]


@pytest.mark.parametrize("block", [32, "auto"])
def test_events_find_their_samples_across_jumps_and_from_another_start(cpu, block):
    captures = [{"sample_start": at, "datetime": stamp(time)} for at, time in [(0, 1), (50, 2), (80, 3)]]
    # Before the start, over it, in a jump, out of one, across one, over the end, and after it.
    times = [(0.5, 0.1), (0.99, 0.02), (1.1, 0.5), (1.9, 0.105), (2.02, 0.99), (3.015, 1), (4, 1)]
    rows, table = events(cpu, time=[each[0] for each in times], duration=[each[1] for each in times])
    stages = [source(cpu, np.zeros(100), captures), rows | {"start_time": stamp(0)}, table, OUT]
    cpu.run(stages, TABLING, engine={"block": block})
    assert spans(annotations(cpu)) == [(0, 10), (50, 5), (70, 20), (95, 5)]
    assert cpu.counts("out")["events_unwritten"] == 3


@pytest.mark.parametrize("block", ["4KiB", "auto"])
def test_entries_that_wait_on_the_disk_are_all_written_in_order(cpu, block):
    firsts = np.arange(5, 60_000, 10)
    samples = np.zeros(60_000)
    samples[firsts] = samples[firsts + 1] = 1
    own = [note(0, 60_000, "all"), *(note(int(first) + 1, 1) for first in firsts)]
    gate = {"name": "kept", "type": "gate", "from": ["in", "events"]}
    cpu.run([source(cpu, samples, [], own), *FIND, gate, OUT | {"from": ["kept", "events"]}], engine={"block": block})
    meta = json.loads((cpu.folder / "out.sigmf-meta").read_text())
    starts = list(range(0, 2 * len(firsts), 2))
    assert [(each["core:sample_start"], each["core:global_index"]) for each in meta["captures"]] == [
        *zip(starts, firsts, strict=True)
    ]
    notes = meta["annotations"]
    assert spans(each for each in notes if each["core:label"] == "event") == [(start, 2) for start in starts]
    assert spans(each for each in notes if each["core:label"] == own[1]["core:label"]) == [(at + 1, 1) for at in starts]
    assert (np.diff([each["core:sample_start"] for each in notes]) >= 0).all()
    assert not list(cpu.folder.glob(".out*"))


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("block", [64, "auto"])
def test_a_long_event_reaches_every_rolled_file_that_has_its_samples(cpu, gated, block):
    samples = np.zeros(2000)
    samples[100:104] = samples[125:1903] = 1
    gate = [{"name": "kept", "type": "gate", "from": ["in", "events"]}] * gated
    out = OUT | {"roll_size": 40, "sync": False, "from": ["kept" if gated else "in", "events"]}
    cpu.run(
        [source(cpu, samples), *FIND, *gate, out],
        engine={"block": block},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
    )
    names = sorted(path.stem for path in cpu.folder.glob("out_*.sigmf-data"))
    assert len(names) == (179 if gated else 200)
    for name in names:
        recorded = np.fromfile(cpu.folder / f"{name}.sigmf-data", np.float32)
        annotated = np.zeros_like(recorded)
        for first, count in spans(annotations(cpu, name)):
            assert first + count <= len(recorded)
            annotated[first : first + count] += 1
        assert np.array_equal(annotated, recorded)
    assert cpu.counts("out") == {}


def test_a_cell_lasts_a_frame_and_edges_are_those_of_the_outer_bins(cpu):
    tone = {"frequency": 200, "delay": 0.02, "width": 0.03}
    signal_source = {"name": "in", "type": "signal_source", "sample_rate": 1600, "frames": 160, "tones": [tone]}
    stages = [signal_source | {"center_frequency": 1e6}, {"type": "fft", "size": 16}, {"type": "power"}]
    cpu.run([*stages, FIND[0] | {"name": "events"}, OUT])
    assert spans(annotations(cpu)) == [(32, 16), (48, 16), (64, 16)]
    cpu.run([*stages, *FIND, OUT])
    [found] = annotations(cpu)
    assert (found["core:freq_lower_edge"], found["core:freq_upper_edge"]) == (1000150, 1000250)
    assert spans([found]) == [(32, 48)]


def test_a_listed_frequency_is_as_wide_as_the_nearest_two_are_apart(cpu):
    cells = np.zeros((4, 3), np.float32)
    cells[2, 2] = 1
    axes = [{"name": "frequency", "unit": "Hz", "values": [1000, 1010, 1500]}]
    stored = {"name": "in", "type": "file_source", "path": cpu.save("in.npy", cells), "sample_rate": 10, "axes": axes}
    cpu.run([stored, *FIND, OUT])
    [found] = annotations(cpu)
    assert (found["core:freq_lower_edge"], found["core:freq_upper_edge"]) == (1495, 1505)


def test_metadata_that_has_been_moved_is_not_made_anew_for_a_late_event(cpu):
    settings = {"protocol": "counter", "dtype": "i8", "sample_rate": 1000, "idle_timeout": None}
    gate = {"name": "kept", "type": "gate", "from": ["in", "events"]}
    out = OUT | {"from": ["kept", "events"], "roll_time": "20ms", "sync": False}
    process, [port] = listen(cpu, settings, *FIND, gate, out, engine={"latency": "50ms"})
    send(port, [counted(number, [100] * 10) for number in range(25)])
    # The first one's last version is on the disk once eight later ones have ended.
    wait_until((cpu.folder / "out_0010.sigmf-meta").exists)
    (cpu.folder / "out_0000.sigmf-meta").rename(cpu.folder / "moved")
    process.send_signal(signal.SIGTERM)
    cpu.finish(process)
    assert not (cpu.folder / "out_0000.sigmf-meta").exists()
    assert "'out_0000.sigmf-meta' has been moved or deleted" in cpu.log
    assert spans(annotations(cpu, "out_0001")) == [(0, 20)]


def test_a_group_that_passes_the_end_of_the_band_has_no_edges(cpu):
    given = {"name": "in", "type": "signal_source", "sample_rate": 1600, "frames": 16, "tones": [700, -800]}
    spectra = {"type": "fft", "size": 16}, {"type": "power"}
    cpu.run([given | {"center_frequency": 1e6}, *spectra, FIND[0], FIND[1] | {"wrap": "frequency"}, OUT])
    [found] = annotations(cpu)
    assert found["millrace:event"]["frequency_low"] == 1e6 + 700
    assert "core:freq_lower_edge" not in found


def test_indices_are_not_taken_for_frequencies(cpu):
    cpu.run([source(cpu, np.ones((10, 2))) | {"axes": ["frequency"]}, *FIND, OUT])
    [found] = annotations(cpu)
    assert (found["millrace:event"]["frequency_high"], "core:freq_upper_edge" in found) == (1, False)


def test_a_live_recording_has_its_events_before_it_is_killed(cpu):
    settings = {"protocol": "counter", "dtype": "i8", "sample_rate": 1000, "idle_timeout": None}
    gate = {"name": "kept", "type": "gate", "from": ["in", "events"]}
    out = OUT | {"from": ["kept", "events"]}
    process, [port] = listen(cpu, settings, *FIND, gate, out, engine={"latency": "50ms"})
    send(port, [counted(number, [100 * (number in (3, 4, 9))] * 10) for number in range(20)])
    meta = cpu.folder / "out.sigmf-meta"
    wait_until(lambda: meta.exists() and meta.read_text().count("millrace:event") == 2)
    wait_until(lambda: spans(annotations(cpu)) == [(0, 20), (20, 10)])
    process.kill()
    cpu.finish(process, -signal.SIGKILL)
    assert cpu.read("out.sigmf-meta").tolist() == [100] * 30


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([*FIND, OUT | {"path": "out.wav"}], "only SigMF holds events beside the samples, and this is WAV"),
        ([*FIND, OUT | {"from": ["events", "in"]}], "from: [SAMPLES, EVENTS]"),
        ([{"name": "events", "type": "power"}, OUT], "from: [SAMPLES, EVENTS]"),
        ([FIND[0], {"name": "events", "type": "slice", "start": 1}, OUT], "a column 'time'"),
        ([*FIND, OUT], "give the source a sample_rate"),
    ],
)
def test_what_cannot_be_annotated_is_refused(cpu, stages, message):
    first = {"name": "in", "type": "file_source", "path": cpu.save("in.npy", noise(10, np.float32))}
    cpu.run([first, *stages], status=2)
    assert message in cpu.log
