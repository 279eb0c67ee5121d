"""c_samples.py SOURCE BUILD COMPILER...: checks each C sample in README.md and docs/*.md.

A sample with a `main` is built and run. The lines of any other must appear, in order, in one file that
the build compiles; indentation, blank lines and lines of `...` or `/* ... */` do not count.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FENCE = re.compile(r"^ *```c *\n(.*?)^ *```", re.MULTILINE | re.DOTALL | re.IGNORECASE)
IGNORED = {"", "...", "/* ... */"}


def lines_of(text):
    return [line for line in map(str.strip, text.splitlines()) if line not in IGNORED]


def built_files(source, build):
    """Headers and device code count with their folder. So does code that this machine had to leave out."""
    commands = json.loads((build / "compile_commands.json").read_text())
    compiled = {Path(command["file"]).resolve() for command in commands}
    incomplete = bool((build / "left-out.txt").read_text())
    for folder in ("include", "core", "backends", "plugins", "tools", "examples", "bench", "tests"):
        for path in (source / folder).rglob("*"):
            if (
                path.suffix in (".h", ".cu", ".cl")
                or path in compiled
                or (incomplete and path.suffix == ".c")
            ):
                yield path


def lines_found(sample, lines):
    """How many of the sample's first lines appear in order."""
    rest = iter(lines)
    return next((count for count, line in enumerate(sample) if line not in rest), len(sample))


def excerpt_problem(text, files):
    sample = lines_of(text)
    found, nearest = max((lines_found(sample, lines), path) for path, lines in files.items())
    if found == len(sample):
        return None
    return f"it has no main and is no excerpt; the nearest file, {nearest}, lacks: {sample[found]}"


def program_problem(text, source, build, compiler):
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "sample")
        program.with_suffix(".c").write_text(text)
        compile_it = [*compiler, "-std=c11", f"-I{source}/include", f"{program}.c", "-o", program]
        compile_it += [f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lgraphtree", "-lm"]
        for command in (compile_it, [program]):
            result = subprocess.run(
                command, cwd=scratch, capture_output=True, text=True, timeout=60, check=False
            )
            if result.returncode:
                return f"{command[0]} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
    return None


def main():
    source, build = (Path(os.path.realpath(folder)) for folder in sys.argv[1:3])
    files = {path: lines_of(path.read_text()) for path in built_files(source, build)}
    samples = failures = 0
    for page in sorted([*source.glob("README.md"), *source.glob("docs/*.md")]):
        markdown = page.read_text()
        for fence in FENCE.finditer(markdown):
            if re.search(r"\bint main\(", fence[1]):
                problem = program_problem(fence[1], source, build, sys.argv[3:])
            else:
                problem = excerpt_problem(fence[1], files)
            line = markdown.count("\n", 0, fence.start()) + 1
            print(f"{page.relative_to(source)}:{line}: {problem or 'ok'}")
            samples += 1
            failures += problem is not None
    return 1 if failures or not samples else 0


if __name__ == "__main__":
    sys.exit(main())
