"""Gathers the licence of all that a standalone build bundles: `licences.py REPORT FOLDER`.

Nuitka's report says what went in. Run this with the Python that built it, whose packages have most of the
texts. `licences/`, beside this file, has those that their makers leave out. Anything else stops the build.
"""

import json
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

KEPT = Path(__file__).with_name("licences")
COMMON = Path("/usr/share/common-licenses")
_IS_LICENCE = re.compile(r"LICEN[CS]E|COPYING|NOTICE", re.IGNORECASE)
_STANDARD_NAMED = re.compile(r"common-licenses/([\w+-]+(?:\.\d+)?)|\b(MPL-2\.0)\b")
# What is linked into a wheel, and has no licence in the wheel's own list of its parts.
_UNDECLARED = {"pkg:generic/openssl": "Apache-2.0"}
_PREFACE = """Each file here has the licence of what is named beside it. That of a system library covers
its whole source package, and so may name the licences of programs that are not in this archive.

"""


class Unlicensed(Exception):
    """Something is bundled whose licence was not found."""


class Part(NamedTuple):
    """Something bundled. Its text goes to a file of its name."""

    name: str
    covers: str
    text: str


def _read(*paths: Path) -> str:
    return "\n\n".join(path.read_text(errors="replace") for path in paths)


def _kept(name: str, of: str) -> Path:
    if not (path := KEPT / f"{name}.txt").is_file():
        raise Unlicensed(f"No licence was found for {of}. Put its text in {path}.")
    return path


def _standard(name: str) -> Part:
    path = COMMON / name if (COMMON / name).is_file() else _kept(name, f"what is under {name}")
    return Part(name, "a standard text, which other files here name", _read(path))


def _system_package(file: Path) -> tuple[str, Path] | None:
    """The Debian package that installed it, and that package's licences."""
    real = str(file.resolve())
    for path in (real, real.removeprefix("/usr")):  # dpkg may know /usr/lib as /lib.
        if owner := subprocess.run(["dpkg-query", "-S", path], capture_output=True, text=True).stdout:
            name = owner.partition(":")[0]
            if (licences := Path("/usr/share/doc", name, "copyright")).is_file():
                return name, licences
    return None


def _library(source: Path) -> Part:
    stem = source.name.partition(".")[0]
    name, path = _system_package(source) or (stem, _kept(stem, str(source)))
    return Part(name, f"lib/{source.name}", _read(path))


def _python() -> Iterator[Part]:
    library, version = Path(sysconfig.get_path("stdlib")), sysconfig.get_python_version()
    packaged = _system_package(library / "os.py")
    others = packaged[1] if packaged else _kept(f"python-{version}", "Python's parts (its Doc/license.rst)")
    covers = f"Python {version}, its modules in lib/, and the software that they incorporate"
    yield Part("Python", covers, _read(library / "LICENSE.txt", others))
    yield _standard("Unicode-3.0")  # unicodedata


def _distribution(name: str) -> Iterator[Part]:
    wheel = metadata.distribution(name)
    files = [Path(str(file.locate())) for file in wheel.files or () if file.parts[0].endswith(".dist-info")]
    texts = [file for file in files if _IS_LICENCE.match(file.name)] or [_kept(name.lower(), name)]
    yield Part(name.lower(), f"{name} {wheel.version}", _read(*sorted(texts)))
    bills = [json.loads(file.read_bytes()) for file in files if file.parent.name == "sboms"]
    linked = [one for bill in bills for one in bill.get("components", ()) if one.get("scope") != "excluded"]
    if linked:
        yield from _linked_into(name, linked)


def _linked_into(name: str, components: list[dict[str, Any]]) -> Iterator[Part]:
    """A wheel's CycloneDX lists give the authors and the licence of each, but no text."""
    lines = []
    if any(one.get("purl", "").startswith("pkg:cargo/") for one in components):
        rust = {"name": "The Rust standard library", "author": "The Rust Project Developers"}
        components = [*components, rust | {"licenses": [{"expression": "MIT OR Apache-2.0"}]}]
    for one in components:
        declared = [item.get("expression") or item["license"]["id"] for item in one.get("licenses", ())]
        terms = " AND ".join(declared) or _UNDECLARED.get(one.get("purl", "").partition("@")[0])
        if terms is None:
            raise Unlicensed(f"{name} gives no licence for its part {one['name']}. Add it to _UNDECLARED.")
        title = f"{one['name']} {one.get('version', '')}".rstrip()
        lines.append(f"{title}\n    Copyright {one.get('author') or 'its authors'}\n    Under {terms}\n")
        for choice in terms.split(" AND "):
            options = choice.strip("()").split(" OR ")
            yield _standard("Apache-2.0" if "Apache-2.0" in options else options[0])
    yield Part(f"{name.lower()}-parts", f"what is linked into {name}", "\n".join(lines))


def parts_of(report: ElementTree.Element) -> list[Part]:
    """Raises `Unlicensed`."""
    parts = [_library(Path(library.attrib["source_path"])) for library in report.iter("included_dll")]
    parts += [*_python(), *_distribution("Nuitka")]  # Its runtime is compiled in.
    for wheel in report.iter("distribution"):
        parts += _distribution(wheel.attrib["name"])
    named = {"".join(names) for part in parts for names in _STANDARD_NAMED.findall(part.text)}
    return list(dict.fromkeys([*parts, *map(_standard, sorted(named))]))


def write(parts: list[Part], folder: Path) -> None:
    """One file for each, and a README that says what each covers."""
    folder.mkdir(parents=True)
    for part in parts:
        (folder / part.name).write_text(part.text)
    lines = [f"{part.name:24}{part.covers}\n" for part in sorted(parts, key=lambda part: part.name.lower())]
    (folder / "README").write_text("".join([_PREFACE, *lines]))


if __name__ == "__main__":
    try:
        write(parts_of(ElementTree.parse(sys.argv[1]).getroot()), Path(sys.argv[2]))
    except Unlicensed as error:
        sys.exit(str(error))
