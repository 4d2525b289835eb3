"""Stands in for nvcc where a build option leaves an image out: writes an empty fat binary."""

import struct
import sys
from pathlib import Path

# The magic number, the format's version, the bytes of this header, and the bytes that follow it.
HEADER = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 0)


def main(output: str, dependency_file: str, *_nvcc_options: str) -> None:
    Path(output).write_bytes(HEADER)
    Path(dependency_file).write_text(f"{output}:\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
