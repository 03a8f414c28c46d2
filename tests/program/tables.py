"""Makes tables of events, and reads those that file_sink writes."""

import csv

import numpy as np
from program import BUILD

TABLING = f"--plugin-dir={BUILD}/tests/tabling"
TABLE = {"type": "file_sink", "path": "out.csv"}


def events(program, name="events", **columns):
    """The stages that give these events. The last has the name."""
    rows = np.column_stack([np.asarray(each, float) for each in columns.values()])
    source = {"name": f"{name}_rows", "type": "file_source", "path": program.save(f"{name}.npy", rows)}
    return [source | {"sample_rate": 1000}, {"name": name, "type": "tabling", "columns": list(columns)}]


def read_table(program, name="out.csv"):
    """By column."""
    with (program.folder / name).open(newline="") as file:
        head, *rows = csv.reader(file)
    return {
        key: [row[i] if key == "utc" or key.endswith("_name") else float(row[i]) for row in rows]
        for i, key in enumerate(head)
    }
