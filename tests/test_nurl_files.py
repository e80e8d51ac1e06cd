"""mlp_save, mlp_load and their scaler twins."""

import json
import random

import pytest

from refmlp import minmax_load, minmax_save, mlp_load, mlp_save


def test_every_bit_pattern_survives():
    rng = random.Random(1)
    special = [0, 1, -(2**63), 2**63 - 1, -1, 0x7FF0000000000000, 0x7FF0000000000001]
    patterns = special + [rng.getrandbits(64) - 2**63 for _ in range(500)]
    n = len(patterns)
    network = json.dumps({"sizes": [1, n], "w": patterns, "b": patterns}).replace(" ", "")
    scaler = json.dumps({"n_cols": n, "lo": patterns, "hi": patterns}).replace(" ", "")
    assert mlp_save(mlp_load(network)) == network
    assert minmax_save(minmax_load(scaler)) == scaler


def test_space_key_order_and_other_keys_do_not_matter():
    text = ' {"b": [2],\n "note": {"[": [1.5, 1e999, "\\"["]}, "w" :[1], "sizes":[1,\t1]}\r\n'
    assert mlp_save(mlp_load(text)) == '{"sizes":[1,1],"w":[1],"b":[2]}'


BAD_ELEMENTS = ["true", "1.0", "1e2", '"1"', "null", "NaN", "[1]", str(2**63), "9" * 100_000]
JUNK = ["", "null", "[]", "{}", "{", "[" * 1_000_000, '{"a":' * 100_000, '"\\' * 100_000]


@pytest.mark.parametrize(
    "text",
    [
        *JUNK,
        *(f'{{"sizes":[1,1],"w":[{bad}],"b":[0]}}' for bad in BAD_ELEMENTS),
        *(f'{{"sizes":[1,{bad}],"w":[0],"b":[0]}}' for bad in BAD_ELEMENTS),
        '{"sizes":[1],"w":[],"b":[]}',
        '{"sizes":[1,0],"w":[],"b":[]}',
        '{"sizes":[1,1],"w":[0,0],"b":[0]}',
        '{"sizes":[1,1],"w":[0],"b":[0]}x',
        '{"sizes":[1,1],"w":[0],"w":[1],"b":[0]}',
        '{"sizes":[3000,3000],"w":[0],"b":[0]}',
        '{"sizes":[4000000000,4000000000],"w":[0],"b":[0]}',
    ],
    ids=lambda text: text[:40],
)
def test_malformed_network_is_none(text):
    assert mlp_load(text) is None


@pytest.mark.parametrize(
    "text",
    [
        *JUNK,
        *(f'{{"n_cols":1,"lo":[{bad}],"hi":[0]}}' for bad in BAD_ELEMENTS),
        *(f'{{"n_cols":{bad},"lo":[0],"hi":[0]}}' for bad in [*BAD_ELEMENTS, "2", "0"]),
    ],
    ids=lambda text: text[:40],
)
def test_malformed_scaler_is_none(text):
    assert minmax_load(text) is None
