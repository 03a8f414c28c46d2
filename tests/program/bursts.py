"""Filterbanks with dispersed bursts in them, and dedispersion as NumPy does it."""

import make
import numpy as np

RATE = 1000


def band(channels, top=1600e6, bottom=1200e6):
    return np.linspace(top, bottom, channels)


def delays(dms, frequencies, rate=RATE):
    """[dm, channel], in frames."""
    megahertz = np.asarray(frequencies) / 1e6
    return np.rint(4148.808 * np.outer(dms, megahertz**-2 - megahertz.max() ** -2) * rate).astype(int)


def dedispersed(x, dms, frequencies, axis=1, rate=RATE):
    """In float64. `axis` is that of the channels, counting time."""
    table = delays(dms, frequencies, rate)
    rows = np.ascontiguousarray(np.moveaxis(x, axis, 0), float)
    frames = len(x) - table.max()
    return np.stack([sum(row[at : at + frames] for row, at in zip(rows, own, strict=True)) for own in table], axis)


def described(frequencies, before=0, after=0):
    """A label stage that gives one axis these frequencies."""
    axis = {"name": "frequency", "unit": "Hz", "values": [float(each) for each in frequencies]}
    return {"type": "label", "axes": [None] * before + [axis] + [None] * after}


def add_burst(x, frequencies, frame, dm, width, snr, rate=RATE):
    """To noise with a deviation of 1. A matched filter gives it that S/N."""
    for channel, delay in enumerate(delays([dm], frequencies, rate)[0]):
        x[frame + delay : frame + delay + width, channel] += snr / np.sqrt(width * len(frequencies))


def filterbank(counts, frequencies, rate=RATE, **keys):
    """The bytes of a SIGPROC file."""
    first, second = (float(each) / 1e6 for each in frequencies[:2])
    sizes = {"nchans": counts.shape[1], "nbits": 8 * counts.itemsize, "tsamp": 1 / rate}
    return make.sigproc(counts.tobytes(), fch1=first, foff=second - first, **sizes, **keys)
