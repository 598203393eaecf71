"""Check that the installed headers still have the plugin ABI that their version stands for.

sandstorm/abi.txt has a line for each fact that a compiled plugin can depend on, as clang parses the headers: each
class's bases, fields and virtual methods in order, each compiled function's type, and each alias, enum and
constant. Unlike the library's own symbols, that also covers the types which exist only in headers. A fact may be added
at any time, but may change or go only with the version.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "sandstorm/abi.txt"
HEADERS = ["api/api", "core/core", "testing/testing", *(f"lib/{x}/{x}" for x in ("aSocket", "aDisk", "aTLS", "http"))]
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl", "CXXConversionDecl"}

Node = dict[str, Any]


def declarations() -> Iterator[Node]:
    source = "".join(f"#include <sandstorm/{header}.h>\n" for header in HEADERS)
    command = ["clang++-22", "-std=c++23", f"-I{ROOT}", "-fsyntax-only", "-Xclang", "-ast-dump=json",
               "-Xclang", "-ast-dump-filter=seda", "-xc++", "-"]
    text = subprocess.run(command, input=source, text=True, stdout=subprocess.PIPE, check=True).stdout
    for start in re.finditer(r"^{", text, re.MULTILINE):
        yield json.JSONDecoder().raw_decode(text, start.start())[0]


def children(node: Node) -> list[Node]:
    return [child for child in node.get("inner", []) if not child.get("isImplicit")]


def type_of(node: Node) -> str:
    return str(node["type"]["qualType"])


def expression(node: Node) -> str:
    """The literals, operators and names in the children of `node`."""
    return " ".join(filter(None, (
        f"{child.get('value', child.get('opcode', child.get('referencedDecl', {}).get('name', '')))} "
        f"{expression(child)}".strip() for child in children(node))))


def facts_of(node: Node, scope: str) -> Iterator[str]:
    kind, name = node["kind"], f"{scope}{node.get('name', '')}"
    members = children(node)
    if kind == "CXXRecordDecl" and node.get("completeDefinition"):
        bases = [("virtual " if base.get("isVirtual") else "") + type_of(base) for base in node.get("bases", [])]
        fields = [f"{type_of(member)} {member.get('name', '')}" for member in members if member["kind"] == "FieldDecl"]
        # An override has a slot of its own too, unless the class's first base has the method.
        slots = [f"{member['name']} {type_of(member)}" for member in members if member.get("virtual")
                 or any(part["kind"] in ("OverrideAttr", "FinalAttr") for part in children(member))]
        aligned = [expression(member) for member in members if member["kind"] == "AlignedAttr"]
        trivial = node["definitionData"].get("canPassInRegisters", False)
        yield f"class {name}: bases {bases} fields {fields} virtual {slots} aligned {aligned} in registers {trivial}"
    elif kind in FUNCTIONS and not any(member["kind"] == "CompoundStmt" for member in members):
        yield f"function {name}: {node.get('storageClass', '')} {type_of(node)}".replace(":  ", ": ")
    elif kind == "EnumDecl":
        yield f"enum {name}: {[(member.get('name'), expression(member)) for member in members if 'name' in member]}"
    elif kind in ("TypeAliasDecl", "TypedefDecl"):
        yield f"alias {name}: {type_of(node)}"
    elif kind == "VarDecl":
        yield f"constant {name}: {type_of(node)} {expression(node)}"
    if kind in ("NamespaceDecl", "CXXRecordDecl", "ClassTemplateDecl"):
        for member in members:
            yield from facts_of(member, scope if kind == "ClassTemplateDecl" else name + "::")


def current() -> tuple[str, set[str]]:
    macros = dict(re.findall(r'#define (SANDSTORM_(?:ABI_VERSION|CLASS_\w+)) "(.*)"',
                             (ROOT / "sandstorm/api/Plugin.h").read_text()))
    version = macros.pop("SANDSTORM_ABI_VERSION")
    facts = {fact for node in declarations() for fact in facts_of(node, "")}
    facts |= {f"macro {name}: {value}" for name, value in macros.items()}
    return f"version {version}", {fact.replace("seda::sandstorm::", "").replace("'", "") for fact in facts}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", action="store_true", help="write the facts down, if the version allows")
    record = parser.parse_args().record
    version, facts = current()
    recorded_version, *recorded = RECORD.read_text().splitlines()

    if version == recorded_version and (lost := sorted(set(recorded) - facts)):
        print("Plugins that are already built rely on these, which have changed or gone:", *lost,
              "Restore them, or raise SANDSTORM_ABI_VERSION in sandstorm/api/Plugin.h.", sep="\n", file=sys.stderr)
        return 1
    if record:
        RECORD.write_text("\n".join([version, *sorted(facts)]) + "\n")
    elif (version, facts) != (recorded_version, set(recorded)):
        print("The ABI has additions or a new version. Run: python3 tools/abi.py --record", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
