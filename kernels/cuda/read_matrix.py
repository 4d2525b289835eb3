"""Prints one list of kernels/matrix.h for the build: read_matrix.py MATRIX MACRO"""

import re
import sys
from pathlib import Path


def main(matrix: str, macro: str) -> None:
    text = Path(matrix).read_text("utf-8").replace("\\\n", "")
    (line,) = re.findall(rf"^#define {macro}\(X\)(.*)", text, re.MULTILINE)
    print(*re.findall(r"X\((\w+)\)", line))


if __name__ == "__main__":
    main(*sys.argv[1:])
