"""Backends for the runner's tests. `python backends.py KIND` serves one over stdin and stdout."""

import os
import subprocess
import sys
import time

from refmlp.conform import Unsupported, answer, serve
from refmlp.conform.mistakes import CATALOGUE
from refmlp.conform.mistakes.mistake import only
from refmlp.conform.mistakes.mutants import mutant


def mistaken(*names):
    return mutant(tuple(m.variants[0] for m in CATALOGUE if m.name in names))


def edited(*edits):
    return mutant(only(*edits))


def remembering():
    """Once it has been asked for Float32, it stays in it."""
    kept = {}

    def backend(op, given):
        if given.get("precision") == "Float32":
            kept["precision"] = "Float32"
        return answer(op, {**given, **kept})

    return backend


def inference_only(op, given):
    if op not in ("bits", "arithmetic", "predict", "load"):
        raise Unsupported("inference only")
    return answer(op, given)


def crash_on_u01(op, given):
    if op == "u01":
        print("last words", file=sys.stderr, flush=True)
        os.abort()
    return answer(op, given)


def misbehave(kind):
    print("last words", file=sys.stderr, flush=True)
    if kind == "hang":
        # The child holds this pipe open for as long as it lives.
        subprocess.Popen(["sh", "-c", 'exec sleep 600 >"$0"', sys.argv[2]])
        time.sleep(600)
    while kind == "flood":
        sys.stdout.write("x" * 65536)
    while kind == "flood-stderr":
        sys.stderr.write("last words\n" * 5000)
    for line in sys.stdin:
        replies = {"echo": line, "noise": "Loading...\n", "id": '{"id":0,"output":{}}\n'}
        if kind == "exit":
            sys.exit(3)
        print(replies[kind], end="", flush=True)


if __name__ == "__main__":
    kind = sys.argv[1]
    if kind == "mistake":
        serve(mistaken(*sys.argv[2:]), sys.stdin.buffer, sys.stdout.buffer)
    elif kind == "remembering":
        serve(remembering(), sys.stdin.buffer, sys.stdout.buffer)
    elif kind in ("inference_only", "crash_on_u01"):
        serve(globals()[kind], sys.stdin.buffer, sys.stdout.buffer)
    else:
        misbehave(kind)
