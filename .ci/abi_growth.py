"""Usage: abi_growth.py RELEASED.abi PRESENT.abi

Fails unless the second of two descriptions by abidw only adds to the first. abidiff cannot be asked
this: told to allow new members at a struct's end, it overlooks other changes to that struct.
"""

import sys
from xml.etree.ElementTree import Element, parse


class Interface:
    """A description, as one line of text for each thing that a program may rely on."""

    def __init__(self, path: str) -> None:
        root = parse(path).getroot()
        self.types = {node.attrib["id"]: node for node in root.iter() if "id" in node.attrib}
        self.versions = {
            node.attrib["name"]: node.get("version") for node in root.iter("elf-symbol")
        }
        self.struct_bits: dict[str, int] = {}
        self.members: dict[tuple[str, str], int] = {}
        self.facts = {f"{name} has version {version}" for name, version in self.versions.items()}

        for node in root.iter():
            name = node.get("name", "")
            if node.tag == "function-decl":
                self.facts.add(f"{name} is {self.signature(node)}")
            elif not name.startswith("mlc_"):
                continue
            elif node.tag == "typedef-decl":
                self.facts.add(f"{name} is {self.type_of(node)}")
            elif node.tag == "enum-decl":
                for item in node.iter("enumerator"):
                    self.facts.add(f"{item.get('name')} is {item.get('value')} in enum {name}")
            elif node.tag == "class-decl":
                self.add_struct(name, node)

    def add_struct(self, name: str, struct: Element) -> None:
        self.struct_bits[name] = int(struct.get("size-in-bits", 0))
        for member in struct.findall("data-member"):
            field, offset = member[0], int(member.attrib["layout-offset-in-bits"])
            self.members[name, field.attrib["name"]] = offset
            self.facts.add(f"{name}.{field.get('name')} is {self.type_of(field)} at bit {offset}")
        if (name, "struct_size") not in self.members:
            self.facts.add(f"struct {name}, which cannot grow, has {self.struct_bits[name]} bits")

    def signature(self, function: Element) -> str:
        parameters = ", ".join(self.type_of(item) for item in function.findall("parameter"))
        return f"({parameters}) -> {self.type_of(function.findall('return')[0])}"

    def type_of(self, user: Element) -> str:
        """Spells the type that an element refers to, without typedefs."""
        if user.get("is-variadic"):
            return "..."
        node = self.types[user.attrib["type-id"]]
        if node.tag == "typedef-decl":
            return self.type_of(node)
        if node.tag == "pointer-type-def":
            return f"{self.type_of(node)}*"
        if node.tag == "qualified-type-def":
            return self.type_of(node) + (" const" if node.get("const") else " volatile")
        if node.tag == "array-type-def":
            return self.type_of(node) + "".join(f"[{size.get('length')}]" for size in node)
        if node.tag == "function-type":
            return self.signature(node)
        return node.attrib["name"]


def breaks(released: Interface, present: Interface) -> list[str]:
    found = [f"no longer true: {fact}" for fact in sorted(released.facts - present.facts)]
    for (struct, member), offset in present.members.items():
        if (struct, member) not in released.members and offset < released.struct_bits.get(
            struct, 0
        ):
            found.append(f"{struct}.{member} is new, but lies within the released size")
    for function, version in present.versions.items():
        if function not in released.versions and version in released.versions.values():
            found.append(f"{function} is new, but has the released version {version}")
    return found


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit("\n".join(breaks(Interface(sys.argv[1]), Interface(sys.argv[2]))) or 0)
