"""Model files with one thing changed."""

import io
import json

import numpy as np


def changed(file, name, change):
    arrays, out = dict(np.load(io.BytesIO(file))), io.BytesIO()
    np.savez(out, **arrays | {name: change(arrays[name])})
    return out.getvalue()


def with_header(file, **fields):
    def change(header):
        return np.frombuffer(json.dumps(json.loads(header.tobytes()) | fields).encode(), np.uint8)

    return changed(file, "header", change)
