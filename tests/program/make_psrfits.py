"""Makes PSRFITS search files, byte by byte."""

import make
import numpy as np

FORMS = {"u1": "B", "i2": "I", "i4": "J", "f4": "E", "f8": "D"}
# 2024-01-01T12:00:00.25Z
PRIMARY = {"FITSTYPE": "PSRFITS", "OBS_MODE": "SEARCH", "STT_IMJD": 60310, "STT_SMJD": 43200, "STT_OFFS": 0.25}
TBIN = 0.001


def unit(cards, data=b""):
    def shown(value):
        if isinstance(value, str):
            return f"'{value:<8}'"
        return f"{'T' if value is True else str(value).upper():>20}"

    lines = [f"{key:<8}= {shown(value)}" for key, value in cards.items() if value is not None] + ["END"]
    header = "".join(line.ljust(80) for line in lines).encode()
    return header + b" " * (-len(header) % 2880) + data + bytes(-len(data) % 2880)


def table(name, columns, **cards):
    """Each column is an array of [row, ...]."""
    flat = {key: each.reshape(len(each), int(np.prod(each.shape[1:]))) for key, each in columns.items()}
    stored = [np.ascontiguousarray(each, each.dtype.newbyteorder(">")).view(np.uint8) for each in flat.values()]
    rows = np.concatenate(stored, axis=1)
    usual = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": rows.shape[1], "NAXIS2": len(rows)}
    usual |= {"PCOUNT": 0, "GCOUNT": 1, "TFIELDS": len(flat), "EXTNAME": name}
    for number, (key, each) in enumerate(flat.items(), 1):
        usual |= {f"TTYPE{number}": key, f"TFORM{number}": f"{each.shape[1]}{FORMS[each.dtype.str[1:]]}"}
    return unit(usual | cards, rows.tobytes())


def psrfits(codes, bits=8, numbers=None, primary=None, columns=None, **cards):
    """Of [row, time, polarisation, channel] codes. `numbers` are the rows' places in the observation.

    DATA is the last column. A column or a card that is None is left out.
    """
    rows, length, polarisations, channels = codes.shape
    numbers = np.arange(rows) if numbers is None else np.asarray(numbers)
    data = codes
    if bits <= 8 or codes.dtype == np.uint16:
        packed = [make.pack(row.ravel(), bits, "big") if bits < 8 else row.tobytes() for row in codes]
        data = np.frombuffer(b"".join(packed), np.uint8).reshape(
            rows, -(-length * polarisations * channels * bits // 8)
        )
    usual = {
        "OFFS_SUB": (numbers + 0.5) * length * TBIN,
        "DAT_FREQ": np.tile(1500 - 2.0 * np.arange(channels), (rows, 1)),
    }
    kept = {key: each for key, each in (usual | (columns or {}) | {"DATA": data}).items() if each is not None}
    shape = {"NSBLK": length, "NPOL": polarisations, "NCHAN": channels, "NBITS": bits, "TBIN": TBIN, "CHAN_BW": -2.0}
    return (
        unit({"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True} | PRIMARY | (primary or {}))
        + table("HISTORY", {"NSUB": np.zeros(1, np.int16)})
        + table("SUBINT", kept, **shape | cards)
    )
