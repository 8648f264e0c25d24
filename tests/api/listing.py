"""The public API as text, one name a line. Run this module to rewrite `public.txt`."""

from functools import cache
from pathlib import Path

import griffe

PINNED = Path(__file__).with_name("public.txt")
SOURCE = Path(__file__).parents[2] / "impl"
MODULES = (
    "tines",
    "tines.consts",
    "tines.client",
    "tines.links",
    "tines.sim",
    "tines.store_conformance",
    "tines.stores.salvage",
    "tines.stores.sqlite",
    "tines.transport_conformance",
)


@cache
def public(source=SOURCE, modules=MODULES):
    """Every public object, by the path that a user would type."""
    package = griffe.load("tines", search_paths=[source], allow_inspection=False)
    found = {}
    for path in modules:
        module = package if path == "tines" else package[path.removeprefix("tines.")]
        found[path] = module
        for name in map(str, module.exports):
            found[f"{path}.{name}"] = exported = module[name]
            if exported.is_class:
                members = exported.members.items()
                found |= {
                    f"{path}.{name}.{key}": one for key, one in members if key == "__init__" or key[0] != "_"
                }
    return found


def describe(path, member):
    if member.is_function:
        return f"{path}{member.signature(return_type=True).removeprefix(member.name)}"
    if member.is_class:
        return f"class {path}({', '.join(map(str, member.bases))})"
    return f"{path}: {member.annotation}" if member.is_attribute and member.annotation else path


def listing(source=SOURCE):
    lines = (
        describe(path, member) + " [abstract]" * ("abstractmethod" in member.labels)
        for path, member in public(source).items()
    )
    return "".join(f"{line}\n" for line in lines)


def undocumented(source=SOURCE):
    """A method that overrides a documented one may go without."""

    def has_docs(member):
        parent = member.parent
        inherited = parent.mro() if parent is not None and parent.is_class else []
        return member.docstring or any(
            member.name in base.members and base[member.name].docstring for base in inherited
        )

    return [
        path for path, member in public(source).items() if member.name != "__init__" and not has_docs(member)
    ]


if __name__ == "__main__":
    PINNED.write_text(listing())
