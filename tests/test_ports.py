"""Real backends: the C and JavaScript ports, scikit-learn and PyTorch."""

import platform
import sys
from pathlib import Path

import pytest
from support import ROOT, cli, need_module, need_program, ok, run

PORTS = ROOT / "conformance" / "ports"


def build(folder, *flags):
    sources = sorted((PORTS / "c").glob("*.c"))
    ok(run([need_program("cc"), "-std=c99", "-O2", *flags, *sources, "-lm", "-o", folder / "port"]))
    return [folder / "port"]


@pytest.fixture(params=["c", "js"])
def port(request, tmp_path):
    if request.param == "js":
        return [need_program("node"), PORTS / "js" / "backend.mjs"]
    return build(tmp_path, "-ffp-contract=off", "-Wall", "-Wextra", "-Wpedantic", "-Werror")


def test_a_port_passes_the_vectors_and_fresh_cases(port, tmp_path, effort):
    ok(cli("conform", *["--without=large"] * (effort(10) == 1), "--", *port))
    assert "PASS" in ok(cli("conform", "--fuzz", effort(1000), "--", *port, cwd=tmp_path))


@pytest.mark.sweep
def test_a_c_build_that_fuses_is_named(tmp_path):
    flags = ["-ffp-contract=fast"]
    if platform.machine() in ("x86_64", "AMD64"):
        features = Path("/proc/cpuinfo")
        if not (features.exists() and " fma " in features.read_text()):
            pytest.skip("needs a processor known to have fused multiply-add")
        flags.append("-mfma")
    result = cli("conform", "--", *build(tmp_path, *flags))
    assert result.returncode == 1
    assert "Likely mistake: fused multiply-add" in result.stdout


def close(precision, adapter, *words):
    command = [sys.executable, PORTS / "peers" / adapter, *words]
    return ["conform", "--profile", "close", "--precision", precision, "--timeout", 120], command


def test_scikit_learn_is_close():
    need_module("sklearn")
    options, command = close("double", "sklearn_backend.py")
    ok(cli(*options, "--group", "regressor", "--", *command))


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.sweep
def test_pytorch_differs_in_its_epsilon_alone(precision):
    need_module("torch")
    options, command = close(precision, "torch_backend.py", precision)
    result = cli(*options, "--", *command)
    assert result.returncode == 1
    assert result.stdout.count("Likely mistake") == 1 and "[epsilon-pytorch]" in result.stdout
    ok(cli(*options, "--", *command, "--move-epsilon"))
