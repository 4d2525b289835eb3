"""Fuzzes the configuration reader."""

import random

from libsrc.config import toml_documents
from support.build import REPOSITORY
from support.fuzz import fuzz, needs_libfuzzer

SOURCES = [
    "tests/libsrc/config/fuzz_config.c",
    *(f"libsrc/base/{name}.c" for name in ("error", "log")),
    *(f"libsrc/config/{name}.c" for name in ("decode", "lock", "setting", "tables", "text")),
    *sorted(REPOSITORY.glob("libsrc/config/toml/*.c")),
]
SETTINGS = '[streaming]\npolicy = "Per_Task"\nmax_streams = "16"\npriority = -1\nordering = "host" # 😀\n'


@needs_libfuzzer
def test_no_input_breaks_the_reader(tmp_path):
    seeded = random.Random(3)
    seeds = [SETTINGS.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")]
    headers = ("", "[streming]", "[[streampol]]", "[tool.streampol.streaming]", "[a.b]")
    seeds += [SETTINGS.replace("[streaming]", header).encode() for header in headers]
    fuzz(tmp_path, SOURCES, seeds + [toml_documents.document(seeded) for _ in range(100)], 1024)
