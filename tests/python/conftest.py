"""The tests in device/ run on TEST_DEVICE, once for each backend. Those in host/ need only cpu."""

import os
import subprocess
import sys
import textwrap

import pytest

import graphtree as gt


@pytest.fixture(autouse=True)
def stream():
    with gt.Stream(os.environ.get("TEST_DEVICE", "cpu")) as made:
        yield made
    made.close()


@pytest.fixture
def run_python(tmp_path):
    """Runs a program in a new interpreter, which must exit cleanly and quietly. Gives its output."""

    def run(program, **environment):
        (tmp_path / "program.py").write_text(textwrap.dedent(program))
        done = subprocess.run(
            [sys.executable, "program.py"],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
