"""Record where Node's and Java's `pow` change Adam's 1 − βᵗ, for the catalogue of mistakes.

Needs Node 20 and Java 17: other versions may round differently.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from refmlp.floats import to_hex  # noqa: E402
from refmlp.spec.powers import SETTLED, power  # noqa: E402

LOOP = f"for (var t = 1; t < {SETTLED}; t++)"


def node(beta: float) -> str:
    program = f"{LOOP} console.log(Math.pow({beta}, t))"
    return subprocess.check_output(["node", "-e", program], text=True)


def java(beta: float) -> str:
    body = f"{LOOP} System.out.println(StrictMath.pow({beta}, t));"
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "Powers.java")
        source.write_text(f"class Powers {{ public static void main(String[] a) {{ {body} }} }}")
        return subprocess.check_output(["java", str(source)], text=True)


def departures(beta: float, printed: str) -> dict[int, str]:
    powers = enumerate(map(float, printed.split()), 1)
    return {t: to_hex(value) for t, value in powers if 1.0 - value != 1.0 - power(beta, t)}


if __name__ == "__main__":
    record = {
        runtime.__name__: {beta: departures(beta, runtime(beta)) for beta in (0.9, 0.999)}
        for runtime in (node, java)
    }
    (ROOT / "refmlp/conform/mistakes/recorded_pow.json").write_text(json.dumps(record) + "\n")
