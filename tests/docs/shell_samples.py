"""shell_samples.py SOURCE BUILD: runs the shell samples in README.md and docs/*.md that use built programs.

A `console` sample must also print what it shows. Samples that build or install are left to the tests of the
packages, which take the same steps.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FENCE = re.compile(r"^```(sh|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
USES_A_BUILT_PROGRAM = re.compile(r"export |(\w+=\S+ )*build/")


def problem_with(kind, lines, source, build):
    commands = lines if kind == "sh" else [line[2:] for line in lines if line.startswith("$ ")]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "build").symlink_to(build)
        Path(scratch, "examples").symlink_to(source / "examples")
        result = subprocess.run(
            ["sh", "-ec", "\n".join(commands)],
            cwd=scratch,
            env={**os.environ, "PATH": f"{build}/bin:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
    shown = [line for line in lines if not line.startswith("$ ")]
    if result.returncode or (kind == "console" and result.stdout.splitlines() != shown):
        return f"it exited with {result.returncode}, and printed:\n{result.stdout}"
    return None


def main():
    source, build = (Path(folder).resolve() for folder in sys.argv[1:3])
    if (build / "left-out.txt").read_text():
        print("The samples use every backend, and this build left something out.")
        return 77
    problems = []
    for page in sorted([*source.glob("README.md"), *source.glob("docs/*.md")]):
        for kind, text in FENCE.findall(page.read_text()):
            lines = text.splitlines()
            if kind == "console" or all(map(USES_A_BUILT_PROGRAM.match, lines)):
                problems.append(problem_with(kind, lines, source, build))
                print(f"{page.relative_to(source)}: {lines[-1]}: {problems[-1] or 'ok'}")
    return 1 if any(problems) or not problems else 0


if __name__ == "__main__":
    sys.exit(main())
