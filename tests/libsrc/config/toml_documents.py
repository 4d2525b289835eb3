"""Seeded TOML documents. Few key names are used, so that tables and keys often collide."""

KEYS = ["a", "b", "c", '"a"', "'b'", '"\\u0063"', '""', "1", "x-y_z", '"a.b"', '"é"', "true", '"\\u0000"']
UNQUOTED = [
    *["0", "+0", "-0", "42", "-17", "1_000", "0xDEAD_beef", "0o17", "0b1_01", "0x00"],
    *[str(2**63 - 1), str(-(2**63)), str(10**20)],
    *["1.5", "-0.0", "1e3", "6.02E+2_3", "1e-07", "0e0", "inf", "-inf", "+nan", "true", "false"],
    *["2000-02-29", "2024-02-29", "1900-02-28", "2023-04-30", "07:32:00", "23:59:59.999999999"],
    *["2011-08-19T07:32:00Z", "2011-08-19t07:32:00.5z", "2011-12-31 00:00:00-23:59"],
]
PLAIN_PIECES = ["x", " ", "\t", "#", "é", "€", "😀", "[a]", "=", "\ufeff"]
ESCAPES = [
    "\\n",
    "\\t",
    "\\b",
    "\\f",
    "\\r",
    '\\"',
    "\\\\",
    "\\u00e9",
    "\\uD7FF",
    "\\U0001F600",
    "\\U0010ffff",
]
SPLINTERS = [
    *(bytes([byte]) for byte in b"\"'\\[]{}.,=#_+-: \t\n\r012369eExoTZuU\x01\x7f\x80\xc0\xed\xf4"),
    *[b'"""', b"'''", b"[[", b"]]", b"\r\n", b"\\uD800", b"\\U00110000", b"\xed\xa0\x80", b"\xe0\x80\x80"],
]


def space(random):
    return random.choice(["", "", " ", " \t"])


def line_end(random):
    return space(random) + random.choice(["", "", "# é \"'[\t"]) + random.choice(["\n", "\n", "\r\n", "\n\n"])


def key(random):
    names = KEYS[: random.choice([3, 3, len(KEYS)])]
    return ".".join(space(random) + random.choice(names) + space(random) for _ in range(random.randint(1, 3)))


def string(random):
    quote, pieces = random.choice(
        [
            ('"', [*ESCAPES, "'"]),
            ("'", ['"', "\\"]),
            ('"""', [*ESCAPES, "\n", "\r\n", '"', '""', "\\\n  ", "\\ \t\r\n\n"]),
            ("'''", ["\n", "\r\n", "'", "''", "\\"]),
        ]
    )
    return quote + "".join(random.choices(PLAIN_PIECES + pieces, k=random.randint(0, 5))) + quote


def value(random, depth):
    kind = random.randrange(7 if depth < 3 else 5)
    if kind < 3:
        return random.choice(UNQUOTED)
    if kind < 5:
        return string(random)
    count = random.randint(0, 3)
    if kind == 5:
        return "{" + ",".join(pair(random, depth + 1) for _ in range(count)) + space(random) + "}"
    items = [random.choice([space, line_end])(random) + value(random, depth + 1) for _ in range(count)]
    return "[" + ",".join(items) + random.choice(["", "," * bool(count), line_end(random)]) + "]"


def pair(random, depth=0):
    return key(random) + "=" + space(random) + value(random, depth)


def document(random):
    lines = [
        random.choice([pair(random), pair(random), f"[{key(random)}]", f"[[{key(random)}]]"])
        + line_end(random)
        for _ in range(random.randint(0, 6))
    ]
    text = "".join(lines)
    return random.choice([text, text.rstrip()]).encode()


def mutated(random):
    text = random.choice([document(random), f"k = {value(random, 2)}".encode()])
    for _ in range(random.randint(1, 2)):
        at = random.randint(0, len(text))
        text = text[:at] + random.choice([b"", *SPLINTERS]) + text[at + random.randint(0, 1) :]
    return text
