"""The steps of scripts/abi-check, on libabigail's XML.

abi.py library INCLUDE LIBRARY OUT   Describes the library's functions, and the types that they reach.
abi.py headers INCLUDE OUT           Describes every type and enumerator of the headers, reached or not.
abi.py compare OLD NEW               Fails unless all that NEW does is add to OLD.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

# Vendors' attributes embed this one, so it cannot grow.
FIXED_SIZE = {"gtree_attribute"}


def to_text(corpus: ElementTree.Element) -> str:
    return ElementTree.tostring(corpus, encoding="unicode") + "\n"


def headers_in(include: str) -> list[Path]:
    """dlpack.h is all inline, over types that are not ours."""
    return sorted(path for path in Path(include, "graphtree").glob("*.h") if path.name != "dlpack.h")


def find_in_headers(pattern: str, include: str) -> list[str]:
    text = "".join(header.read_text() for header in headers_in(include))
    return sorted(set(re.findall(pattern, text, re.MULTILINE)))


def keep_public(corpus: ElementTree.Element, handles: list[str]) -> None:
    """Empties the structs behind opaque handles, then drops all that no exported symbol reaches.

    libabigail's own filters mistake a private header for a public one of the same name, or lose parameters.
    """
    for struct in corpus.iter("class-decl"):
        if struct.get("name") in handles:
            struct[:] = []
            struct.attrib.pop("size-in-bits", None)
            struct.set("is-declaration-only", "yes")
    units = corpus.findall("abi-instr")
    owners: dict[str | None, list[ElementTree.Element]] = {}
    for declaration in corpus.iterfind("abi-instr/*[@id]"):
        owners.setdefault(declaration.get("id"), []).append(declaration)
    waiting = corpus.findall("abi-instr/*[@elf-symbol-id]")
    reached = set()
    while waiting:
        declaration = waiting.pop()
        if declaration not in reached:
            reached.add(declaration)
            for part in declaration.iter():
                waiting += owners.get(part.get("type-id"), []) + owners.get(part.get("naming-typedef-id"), [])
    for unit in units:
        unit[:] = [declaration for declaration in unit if declaration in reached]
        if len(unit) == 0:
            corpus.remove(unit)


def describe_library(include: str, library: str, out: str) -> int:
    portable = ["--no-architecture", "--no-corpus-path", "--no-comp-dir-path", "--no-elf-needed"]
    stable = ["--no-show-locs", "--short-locs", "--no-parameter-names", "--type-id-style", "hash"]
    # Without the last option, a function that one file calls and a later one defines loses its signature.
    command = ["abidw", *portable, *stable, "--drop-undefined-syms", library]
    corpus = ElementTree.fromstring(subprocess.check_output(command))
    keep_public(corpus, find_in_headers(r"^typedef struct (\w+) \1;", include))
    described = {declaration.get("elf-symbol-id") for declaration in corpus.iterfind("abi-instr/*")}
    if untyped := {symbol.attrib["name"] for symbol in corpus.iter("elf-symbol")} - described:
        print(f"abi.py: {library} has no debug information for {', '.join(sorted(untyped))}", file=sys.stderr)
        return 1
    ElementTree.indent(corpus, " ")
    Path(out).write_text(to_text(corpus))
    return 0


def describe_headers(include: str, out: str) -> int:
    """Builds a library with a variable for each type, and an array sized by each enumerator."""
    types = find_in_headers(r"^} (gtree_\w+);", include)
    enumerators = find_in_headers(r"\b(GTREE_[A-Z0-9_]+) =", include)
    lines = [f"#include <graphtree/{header.name}>" for header in headers_in(include)]
    lines += [f"{name} *type_{name};" for name in types]
    lines += [f"char one_more_than_{name}[{name} + 1];" for name in enumerators]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "headers.c").write_text("\n".join(lines) + "\n")
        command = [
            "gcc",
            "-g",
            "-shared",
            "-fPIC",
            f"-I{Path(include).resolve()}",
            "headers.c",
            "-o",
            "headers.so",
        ]
        return subprocess.call(command, cwd=scratch) or describe_library(
            include, f"{scratch}/headers.so", out
        )


def sized_structs(corpus: ElementTree.Element) -> list[ElementTree.Element]:
    return [
        struct
        for struct in corpus.iter("class-decl")
        if struct.find("data-member[@layout-offset-in-bits='0']/var-decl[@name='struct_size']") is not None
        and struct.get("name") not in FIXED_SIZE
    ]


def compare(old: str, new: str) -> int:
    """A struct that starts with its size may grow past its old end, so those members are cut off first.

    A suppression rule would also hide any other change to such a struct.
    """
    old_bits = {
        s.attrib["name"]: int(s.attrib["size-in-bits"])
        for s in sized_structs(ElementTree.parse(old).getroot())
    }
    corpus = ElementTree.parse(new).getroot()
    for struct in sized_structs(corpus):
        end = old_bits.get(struct.attrib["name"])
        if end is None or int(struct.attrib["size-in-bits"]) <= end:
            continue
        struct.set("size-in-bits", str(end))
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= end:
                struct.remove(member)
    with tempfile.NamedTemporaryFile("w", suffix=".abi") as cut:
        cut.write(to_text(corpus))
        cut.flush()
        return subprocess.call(["abidiff", "--no-default-suppression", "--no-added-syms", old, cut.name])


def main() -> int:
    step, *paths = sys.argv[1:] or [""]
    if step == "library" and len(paths) == 3:
        return describe_library(*paths)
    if step == "headers" and len(paths) == 2:
        return describe_headers(*paths)
    if step == "compare" and len(paths) == 2:
        return compare(*paths)
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
