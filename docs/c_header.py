"""The directive `.. c-header:: PATH`, which gives a header with plain comments to Sphinx's C domain.

A comment documents the declaration below it, or the member on its line. With a blank line below, it is text
of its section. A declaration that this cannot read is an error, so none is left out unseen.
"""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import ExtensionMetadata

COMMENT = r"/\*(?:(?!\*/).)*\*/"
GUARDS = re.compile(
    r"^#if(?:def| defined).*?^#endif$|^#ifndef (\w+)\n#define \1$|^#(?:include|endif).*?$", re.M | re.S
)
ABOVE = rf"(?:(?P<above>{COMMENT})\n *)?"
CODE = r"#define(?:\\\n|[^\n])*|typedef \w+ \w+ \{.*?\n\} \w+;|\w[^;]*;"
DECLARATION = re.compile(rf"\s*(?:{ABOVE}(?P<code>{CODE})|(?P<text>{COMMENT}))", re.S)
MEMBER = re.compile(
    rf"\s*(?:{ABOVE}(?P<code>\w[^\n/]*?)[,;]? *(?P<beside>{COMMENT})?\n|(?P<text>{COMMENT}))", re.S
)
MARKUP = re.compile(r"`([^`]+)`|\b((?:streampol|STREAMPOL)_\w+)(?:\(\))?|([*|]|\b_)")


def mark_up(found: re.Match[str]) -> str:
    code, name, special = found.groups()
    return f"``{code}``" if code else f":c:data:`{name}`" if name else f"\\{special}"


def prose(comment: str | None) -> str:
    """A comment as reStructuredText. Its lines are joined, except where they start an entry of a list."""
    text = re.sub(r"^ *\*(?: |$)", "", (comment or "")[2:-2].strip(), flags=re.M)
    text = re.sub(r"^(\w+)\n  ", r"\n.. rubric:: \1\n\n  ", text, flags=re.M)
    text = re.sub(r"^  (\S+(?: op)?)  +", r"\n- \1: ", text, flags=re.M)
    text = re.sub(r"^(?:- |(?=STREAMPOL_ERROR_\w+: .*\n  ))", "\n- ", text, flags=re.M)
    paragraphs = (" ".join(each.split()) for each in text.split("\n\n"))
    return "".join(MARKUP.sub(mark_up, each) + "\n\n" for each in paragraphs if each)


def entry(kind: str, signatures: list[str], body: str) -> str:
    lines = "\n   ".join(" ".join(each.split()) for each in signatures)
    return f".. c:{kind}:: {lines}\n\n{textwrap.indent(body, '   ')}"


def scan(pattern: re.Pattern[str], source: str) -> Iterator[re.Match[str]]:
    """Matches that cover all of `source`."""
    start = 0
    while source[start:].strip():
        found = pattern.match(source, start)
        if not found:
            raise ValueError(f"cannot read the header at {source[start:].strip()[:80]!r}")
        yield found
        start = found.end()


def members(kind: str, source: str) -> Iterator[str]:
    for found in scan(MEMBER, source):
        if found["text"]:
            yield prose(found["text"])
        elif "_32_BITS" not in found["code"]:
            first, *others = found["code"].split(", ")
            base = first.rpartition(" ")[0]
            signatures = [first, *(f"{base} {each}" for each in others)]
            body = prose(found["above"]) + prose(found["beside"])
            yield entry("enumerator" if kind == "enum" else "member", signatures, body)


def declaration(code: str, body: str) -> str:
    if found := re.fullmatch(r"#define (\w+)[\s\\]+(.*)", code, re.S):
        return entry("macro", [found[1]], f"``{found[2]}``\n\n{body}")
    if found := re.fullmatch(r"typedef (enum|struct) (\w+) \{(.*\n)\} \w+;", code, re.S):
        return entry(found[1], [found[2]], body + "".join(members(found[1], found[3])))
    if found := re.fullmatch(r"typedef (?:struct \w+ )?(.*);", code, re.S):
        return entry("type", [found[1]], body)
    if found := re.fullmatch(r"STREAMPOL_API (.*);", code, re.S):
        return entry("function", [found[1]], body)
    raise ValueError(f"cannot read the declaration {code!r}")


def translate(header: str) -> Iterator[str]:
    for found in scan(DECLARATION, GUARDS.sub("", header)):
        if found["code"]:
            yield declaration(found["code"], prose(found["above"]))
        elif title := re.fullmatch(r"/\* -+ (.*?) -+ \*/", found["text"]):
            yield f"{title[1]}\n{'-' * len(title[1])}\n\n"
        else:
            yield prose(found["text"])


class CHeader(SphinxDirective):
    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        _, path = self.env.relfn2path(self.arguments[0])
        self.env.note_dependency(path)
        return self.parse_text_to_nodes(
            "".join(translate(Path(path).read_text())), allow_section_headings=True
        )


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_directive("c-header", CHeader)
    return {"parallel_read_safe": True}
