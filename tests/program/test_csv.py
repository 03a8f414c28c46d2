"""CSV as loggers and spreadsheets save it."""

import csv
import datetime
import subprocess

import numpy as np
import pytest
from program import SINK, noise, wait_until

VALUES = np.round(noise((12, 2), np.float64), 4)
NOON = datetime.datetime(2024, 3, 25, 12)
CLEAN = "time,left,right\n" + "".join(f"{i / 100},{a},{b}\n" for i, (a, b) in enumerate(VALUES))
HEADING, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)


def read(cpu, text, name="in.csv", **settings):
    return cpu.read(cpu.write(name, text.encode() if isinstance(text, str) else text), **settings)


def copy(cpu, text, name="in.csv", **settings):
    """The heading and rows that a CSV sink makes of it."""
    path = text if isinstance(text, list) else cpu.write(name, text.encode() if isinstance(text, str) else text)
    cpu.run([{"name": "in", "type": "file_source", "path": path} | settings, SINK | {"path": "out.csv"}])
    heading, *rows = csv.reader((cpu.folder / "out.csv").read_text().splitlines())
    return heading, np.array(rows, float)


def timed(heading, times):
    return f"{heading},x\n" + "".join(f"{time},{i}.5\n" for i, time in enumerate(times))


def stamps(form, step, count=12, start=NOON):
    return [(start + datetime.timedelta(seconds=i * step)).strftime(form) for i in range(count)]


SAVED = {
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "tabs in utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + CLEAN.replace("-", "\u2212")).encode("utf-16-be"),
    "blanks under a comment": "# made today\n# " + CLEAN.replace(",", "   "),
    "bars and old line ends": CLEAN.replace(",", " | ").replace("\n", "\r").rstrip(),
    "quotes": "\ufeff" + '"' + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
    "titles and units": 'Run 5,,\n"Notes: a,\nb",,\nRange,10\n\n,Inputs,\n' + HEADING + "s,V,mV\n" + BODY,
    "empty rows and columns": (HEADING + "".join(ROWS[:5]) + "\n,\n" + "".join(ROWS[5:]) + ",\n").replace(",", ",,"),
    "separators at the end": CLEAN.replace("\n", ",\n"),
    "an index": "," + HEADING + "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
    "row numbers between blanks": (" " + HEADING + "".join(f"{i},{r}" for i, r in enumerate(ROWS))).replace(",", " "),
    "a logger's comments": ";Title, X16\n;SampleRate, 100,Hz\n;Headers, " + CLEAN + ";shutdown: switched off\n",
    "joined files": "Log\n" + HEADING + "".join(ROWS[:5]) + "\ufeffLog\n" + HEADING + "".join(ROWS[5:]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_however_it_was_saved(cpu, name):
    heading, rows = copy(cpu, SAVED[name], "in.dat")
    assert heading == ["time", "left", "right"]
    assert np.array_equal(rows, np.c_[np.arange(12) / 100, VALUES]) and "warning" not in cpu.log


def test_names_of_windows_need_their_encoding_but_values_do_not(cpu):
    text = timed("t (µs),°C", [f"{10 * i},7" for i in range(5)]).encode("cp1252")
    heading, rows = copy(cpu, text)
    assert rows[:, 0].tolist() == [0, 1e-5, 2e-5, 3e-5, 4e-5] and "set encoding" in cpu.log
    assert copy(cpu, text.decode("cp1252").encode("utf-16"), encoding="UTF-16")[0][1] == "°C"
    assert heading[1] == "\ufffdC" and copy(cpu, text, encoding="windows-1252")[0][1] == "°C"


JITTER = np.random.default_rng(1).uniform(-0.002, 0.002, 300)
TIMES = [
    ("Time [ms]", range(0, 240, 20), 50, None),
    ("t", [f"{i / 44100:.6f}" for i in range(9000)], 44100, None),
    ("seconds", [f"{i / 1024:.3f}" for i in range(9000)], 1024, None),
    ("time", [f"{i / 3:g}" for i in range(400)], 3, None),
    ("TIME", [f"{i * 4e-10 - 2e-8:.5e}" for i in range(100)], 2.5e9, None),
    ("time_s", [f"{i / 50 + late:.4f}" for i, late in enumerate(JITTER)], 50, None),
    ("time_s", [f"{i / 1000.25:.6f}" for i in range(3000)], 1000.25, None),
    ("elapsed_min", range(0, 60, 5), 1 / 300, None),
    ("clock", stamps("%H:%M:%S", 2, start=NOON.replace(hour=23, minute=59, second=50)), 0.5, None),
    ("when", stamps("%Y-%m-%dT%H:%M:%S.%f+00:00", 0.001), 1000, NOON),
    ("when", stamps("%Y-%m-%d %H:%M:%S", 0.1, 300), 10, NOON),
    ("Date,Time", stamps("%d.%m.%Y,%H:%M", 60), 1 / 60, NOON),
    ("Date", stamps("%m/%d/%Y %I:%M:%S %p", 3600 * 4), 1 / 14400, NOON),
    ('"#","Time, GMT-05:00"', [f"{i},03/25/24 07:0{i}:00 AM" for i in range(9)], 1 / 60, NOON),
    ("stamp", [stamp[:-3] for stamp in stamps("%Y%m%d %H:%M:%S:%f", 0.01)], 100, NOON),
    ("time", [stamp[:-5] for stamp in stamps("%M:%S.%f", 0.5, start=NOON.replace(minute=59, second=57))], 2, None),
    ("Time (mm:ss)", stamps("%M:%S", 1, 70), 1, None),
    ("date,elapsed_s", [f"2024-03-25 12:00:00,{i / 100}" for i in range(9)], 100, None),
    ("timestamp", [f"{1711368000 + i / 8:.3f}" for i in range(12)], 8, NOON),
    ("timestamp", range(1711368000000, 1711368000120, 10), 100, NOON),
]


@pytest.mark.parametrize(("heading", "times", "rate", "start"), TIMES, ids=range(len(TIMES)))
def test_evenly_spaced_times_give_the_rate_and_the_start(cpu, heading, times, rate, start):
    found = cpu.info(cpu.write("in.csv", timed(heading, times).encode()))
    assert (found["sample_rate"], found["frames"], found["shape"]) == (rate, len(times), [])
    assert found.get("start_time") == (start and start.isoformat() + ".000000000Z") and "captures" not in found


@pytest.mark.parametrize("form", ["seconds", "stamps"])
def test_missing_rows_are_jumps_in_time_within_files_and_between_them(cpu, form):
    kept = np.r_[0:10, 11:20, 50:60, 63:64]
    times = kept if form == "seconds" else np.array(stamps("%FT%TZ", 1, 64))[kept]
    parts = [cpu.write(f"{i}.csv", timed("time", part).encode()) for i, part in enumerate(np.split(times, [25, 29]))]
    assert copy(cpu, parts)[1][:, 0].tolist() == kept.tolist()
    assert cpu.counts() == {"frames_skipped": 34}


def test_files_whose_columns_are_in_another_order_need_them_named(cpu):
    paths = [cpu.write("1.csv", b"a,b\n1,2\n"), cpu.write("2.csv", b"b,a\n4,3\n")]
    assert "another order" in cpu.read(paths, status=2)
    assert cpu.read(paths, columns=["a", "b"]).tolist() == [[1, 2], [3, 4]]


def test_start_time_tells_the_day_from_the_month(cpu):
    path = cpu.write("in.csv", timed("date", stamps("%d/%m/%Y", 86400, 5, NOON.replace(day=1))).encode())
    assert "line 2 has '01/03/2024', in which day, month and year may" in cpu.read(path, status=2)
    assert copy(cpu, [path], start_time="2024-03-01T00:00:00Z")[1][:, 0].tolist() == [i * 86400 for i in range(5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (timed("time", [0, 0.1, 0.21, 0.22, 0.4]), "line 5 is 0.01 s after the row before"),
        (timed("time", [0, 0.5, 1, 0.5, 1]), "at line 5 they go back"),
        (timed("time", np.r_[np.arange(50) * 0.01, 0.5 + np.arange(50) * 0.012]), "drifted from any one rate"),
        (timed("Time", range(100, 200, 10)), "the unit of column 1 ('Time')"),
        (timed("time", range(5000, 5100, 10)), "the unit of column 1"),
        (timed("date", range(20240101, 20240110)), "the unit of column 1"),
        (timed("time (ticks)", range(5)), "the unit of column 1"),
        (timed("time", [45292.5, 45292.75, 45293]), "the unit of column 1"),
    ],
    ids=range(8),
)
def test_times_that_give_no_rate_ask_for_one(cpu, text, cause):
    assert cause in read(cpu, text, status=2) and "sample_rate" in cpu.log
    assert read(cpu, text, sample_rate=10)[:3].tolist() == [0.5, 1.5, 2.5] and cause in cpu.log


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "Total,1,2", "line 14, column 1 ('time'), has 'Total'"),
        (CLEAN + ",1,2\n", "line 14, column 1 ('time'), has no time"),
        (CLEAN.replace(ROWS[0], "0,about 1,2\n"), "line 2, '0,about 1,2', is neither a heading"),
        (CLEAN.replace(ROWS[4], "0.04,#DIV/0!,2\n"), "line 6, column 2 ('left'), has '#DIV/0!'"),
        (CLEAN.replace(ROWS[4], "0.04,1\n"), "line 6, which starts with '0.04', has 2 cells"),
        (CLEAN.replace(ROWS[4], '0.04,"1,234,567",2\n'), "'1,234,567', whose digits are set off in thousands"),
        (CLEAN.replace(ROWS[4], '0.04,"1,234",2\n'), "line 6 has '1,234', whose comma may be"),
        ("a;b\n0,5;1.234\n1;2\n", "line 2 has '1.234', whose point may be"),
        (CLEAN.replace(".", ","), "has 3 names, but the rows have 6 cells"),
        ("volts\n1,5\n2,5\n", "may be a decimal one or a separator"),
        ("x\n1.5V\n2\n3\n", "line 2, '1.5V'"),
        ("a,b\n1,5V\n2,6V\n", "column 2 ('b') has '5V', which is not a number; list the columns"),
        ('a,b\n1,2\n3,4\n5,"6\n7,8\n', "line 4 opens a quote"),
        ("x\n1 200\n1 300\n", "set off in thousands"),
        ("(1+2j)\n(3-4j)\n", "Save complex numbers as two columns"),
        (HEADING, "no rows of numbers"),
        (CLEAN.encode("utf-16-le"), "it is not text"),
    ],
    ids=range(17),
)
def test_what_is_unclear_is_refused_by_its_line(cpu, text, cause):
    assert cause in read(cpu, text, status=2)


@pytest.mark.parametrize(
    ("times", "guess"),
    [
        (range(5003, 5010), "is taken to be seconds"),
        (np.arange(9) * 2.5, "is taken to be seconds"),
        (range(1234567890, 1234577890, 1000), "is taken for Unix time, with 1000 s from row to row"),
        (stamps("%H:%M", 60), "is taken for hours and minutes"),
    ],
    ids=range(4),
)
def test_a_unit_of_time_that_may_well_be_another_is_warned_of(cpu, times, guess):
    assert len(read(cpu, timed("Timestamp", times))) == len(times) and guess in cpu.log


@pytest.mark.parametrize(
    ("heading", "first"),
    [
        (",0,1", stamps("%F %T", 1)),
        (",time,0,1", [f"{i},{i / 8}" for i in range(12)]),
        (",0,1", range(100, 112)),
    ],
    ids=range(3),
)
def test_the_column_numbers_of_pandas_are_no_row(cpu, heading, first):
    text = f"{heading}\n" + "".join(f"{cell},{a},{b}\n" for cell, (a, b) in zip(first, VALUES, strict=True))
    assert np.array_equal(read(cpu, text), VALUES) and "warning" not in cpu.log
    assert read(cpu, "0,1\n0.50,1.25\n2.75,3.00\n").tolist() == [[0.5, 1.25], [2.75, 3]]


def test_blanks_in_the_names_between_tabs_separate_nothing(cpu):
    heading, rows = copy(cpu, "\tTime (s)\tchannel 1\n" + "".join(f"{i}\t0,{i}\t{i},5\n" for i in range(5)))
    assert heading == ["time", "value"] and rows.tolist() == [[i / 10, i + 0.5] for i in range(5)]


@pytest.mark.parametrize(
    "text", ['"1,234.5",7\n"-1,200",0.125\n', "1.234,5;7\n-1.200;0,125\n", "1\u00a0234,5\t7\n-1\u00a0200\t0,125\n"]
)
def test_one_number_shows_how_all_set_off_thousands(cpu, text):
    expected = [[1234.5, 7], [-1200, 0.125]]
    assert read(cpu, "a b\n" + text).tolist() == expected
    assert cpu.apply(np.eye(2), {"type": "matmul", "weights": "in.csv"}).T.tolist() == expected


def test_columns_of_words_are_left_out_with_a_warning(cpu):
    text = "state,x,remark\n" + "on,1,\n" * 2000 + "off,2,knocked 3 times\n"
    assert read(cpu, text).tolist() == [1] * 2000 + [2] and "column 1 ('state') has words" in cpu.log
    assert "line 2003, column 3 ('remark'), has '4'" in read(cpu, text + "on,3,4\n", status=2)


def test_values_are_not_taken_for_time_or_row_numbers_by_their_name_alone(cpu):
    assert read(cpu, "frame,x,t\n5,1,21.5\n2,2,21.25\n2,3,21.5\n").shape == (3, 3)


def test_row_numbers_that_jump_are_warned_of(cpu):
    text = "sample,x\n" + "".join(f"{i + 5 * (i > 20)},1\n" for i in range(30))
    assert read(cpu, text).shape == (30,) and "jumps, first at line 23" in cpu.log


def test_columns_are_chosen_by_name_or_number(cpu):
    text = 'id,time,a,b,note\nx,0.0,1,2,"two\nlines, ""quoted"""\ny,0.5,3,4,\n'
    heading, rows = copy(cpu, text, columns=["b", 3])
    assert heading == ["time", "b", "a"] and rows.tolist() == [[0, 2, 1], [0.5, 4, 3]]
    assert read(cpu, text, columns="time").tolist() == [0, 0.5]
    assert "no column 'c'; the file has columns 1 to 5, named 'id'" in read(cpu, text, columns=["c"], status=2)


@pytest.mark.parametrize("heading", ["", "T,x\n", "rise time (s),x\n"])
def test_a_column_that_is_not_named_as_time_stays_values(cpu, heading):
    assert read(cpu, heading + "0.5,7\n1.0,3\n1.5,4\n").tolist() == [[0.5, 7], [1, 3], [1.5, 4]]
    assert "rises evenly, but is read as values" in cpu.log


def test_one_column_may_have_decimal_commas_and_values_that_are_not_finite(cpu):
    assert read(cpu, "Spannung\n0,5\n1\n-0,25\n").tolist() == [0.5, 1, -0.25]
    assert np.array_equal(read(cpu, "NaN\n-inf\n1e3\n"), [np.nan, -np.inf, 1000], equal_nan=True)


def test_a_comma_after_a_stamp_is_a_separator_and_slow_rows_of_our_own_read_back(cpu):
    assert read(cpu, "".join(f"{stamp},7\n" for stamp in stamps("%F %T", 1))).tolist() == [7] * 12
    assert copy(cpu, timed("time", [0, 10, 20]))[1][:, 0].tolist() == [0, 10, 20] and "to be seconds" in cpu.log


def test_a_dtype_must_hold_every_value(cpu):
    found = read(cpu, "i,q\n1,-2.0\n3e2,4\n", dtype="ci16")
    assert found.dtype == np.int16 and found.tolist() == [[1, -2], [300, 4]]
    assert read(cpu, f"{2**63 - 1}\n1\n", dtype="i64").tolist() == [2**63 - 1, 1]
    assert "line 2, column 1, has '300', which dtype u8 cannot hold" in read(cpu, "1\n300\n", dtype="u8", status=2)
    assert "'1.5', which dtype i32 cannot hold" in read(cpu, "1\n1.5\n", dtype="i32", status=2)


def test_two_columns_are_i_and_q(program):
    assert np.array_equal(read(program, CLEAN, iq=True), VALUES @ [1, 1j])


def test_missing_cells_are_gaps_that_a_mean_leaves_out(cpu):
    path = cpu.write("in.csv", b"a,b\n1,\n3,4\nNA,8\n5,6\n")
    cpu.run([{"name": "in", "type": "file_source", "path": path}, {"type": "integrate", "count": 4}, SINK])
    assert cpu.load().tolist() == [[3, 6]] and cpu.counts() == {"frames_filled": 2} and "line 2" in cpu.log


@pytest.mark.parametrize(("first", "count"), [(1000, 400), (1700, 300), (0, 1400), (5, 1)])
@pytest.mark.parametrize("form", ["{},2.5", "{};2,5", "{} 2.5", "{},05"])
def test_a_long_run_of_missing_rows_is_a_gap(cpu, form, first, count):
    names, missing = ("a", "NA") if "05" in form else (f"a{form[2]}b", f"NA{form[2]}NA")
    lost = (np.arange(2000) >= first) & (np.arange(2000) < first + count)
    rows = [missing if is_lost else form.format(n % 7) for n, is_lost in enumerate(lost)]
    values = np.arange(2000) % 7
    expected = values + 0.05 if "05" in form else np.c_[values, np.full(2000, 2.5)]
    assert np.allclose(read(cpu, "\n".join([names, *rows, ""])).T, np.where(lost, 0, expected.T), rtol=1e-6)
    assert cpu.counts() == {"frames_filled": count}


@pytest.mark.parametrize("tail", ["0.", "0.06,1.2", "0.06,1.250,", "0.06,1.250,-", "0.06,1.250,2.", "\0" * 9])
def test_a_last_row_that_is_cut_short_is_counted(cpu, tail):
    text = "time,a,b\n" + "".join(f"0.0{i},1.250,2.500\n" for i in range(6)) + tail
    assert read(cpu, text).tolist() == [[1.25, 2.5]] * 6 and cpu.counts() == {"leftover_bytes": len(tail)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_long_file_is_read_from_any_row_by_many_threads(cpu, encoding):
    values = noise((30_000, 2), np.float64)
    text = "time,a,b\r\n" + "".join(f"{i / 8000},{a},{b}\r\n" for i, (a, b) in enumerate(values.tolist()))
    found = read(cpu, text.encode(encoding), start=12_345, repeat=2, engine={"block": 16384, "threads": 4})
    assert np.array_equal(found, np.tile(values[12_345:], (2, 1)))


@pytest.mark.parametrize(
    ("dtype", "stages"), [("cf64", []), ("cf32", [{"type": "fft", "size": 8}]), ("f32", [{"type": "frame", "size": 3}])]
)
def test_what_file_sink_wrote_reads_back(cpu, dtype, stages):
    samples = noise((48, 2), {"cf64": np.complex128, "cf32": np.complex64, "f32": np.float32}[dtype])
    source = {"type": "file_source", "path": cpu.save("in.npy", samples), "sample_rate": 48000, "center_frequency": 1e6}
    last = {"type": "label", "name": "last"}
    cpu.run([source, *stages, last, SINK, {"type": "file_sink", "from": "last", "path": "first.csv"}])
    expected = cpu.load()
    assert np.array_equal(cpu.read("first.csv", dtype=dtype), expected)
    copy(cpu, ["first.csv"], dtype=dtype)
    assert (cpu.folder / "out.csv").read_text() == (cpu.folder / "first.csv").read_text()


def test_frame_numbers_and_events_read_back(cpu):
    assert copy(cpu, "frame,value\n0,5\n1,6\n4,7\n")[1].tolist() == [[0, 5], [1, 6], [4, 7]]
    events = "time,index,value\n0.25,3,9.5\n0.25,7,8\n0.26,3,7\n1.5,1,9\n"
    assert "as for events" in read(cpu, events, status=2)
    assert read(cpu, events, columns=[1, 2, 3])[-1].tolist() == [1.5, 1, 9]


def test_a_pipe_gives_its_rate_and_its_later_jumps(cpu):
    kept = np.r_[0:5000, 5003:6000]
    source = {"type": "file_source", "path": "-"}
    cpu.run([source, SINK | {"path": "out.csv"}], feed=timed("time", kept / 100).encode())
    rows = np.loadtxt(cpu.folder / "out.csv", delimiter=",", skiprows=1)
    assert np.allclose(rows, np.c_[kept / 100, np.arange(len(kept)) + 0.5], rtol=1e-14)


def test_the_rows_of_a_live_logger_pass_as_they_come(cpu):
    source = {"type": "file_source", "path": "-", "format": "csv", "sample_rate": 100}
    process = cpu.start([source, SINK | {"path": "out.raw"}], stdin=subprocess.PIPE)
    process.stdin.write(CLEAN.encode() + b"0.12,1.5,2")
    process.stdin.flush()
    out = cpu.folder / "out.raw"
    wait_until(lambda: process.poll() is not None or (out.exists() and out.stat().st_size == VALUES.nbytes))
    process.terminate()
    process.wait()
    assert out.read_bytes() == VALUES.tobytes()


def test_text_is_never_raw_samples_and_quiet_samples_are_never_text(cpu):
    assert read(cpu, BODY, "in.bin", dtype="f32").shape == (12, 3)
    assert "it holds CSV" in cpu.read(BODY.encode(), piped=True, dtype="f32", status=1)
    for level in (0, 11, 48, 127):
        quiet = (noise(5000, np.float64) * 3 + level).astype(np.int64).astype(np.uint8)
        assert np.array_equal(read(cpu, quiet.tobytes(), "in.bin", dtype="u8"), quiet)
