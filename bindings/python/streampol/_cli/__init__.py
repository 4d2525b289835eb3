"""The `streampol` command."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from .._core.config import library_version
from .._core.errors import CudaError
from . import demo, info, link_flags


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="streampol", description="One stream policy, and fast reductions.")
    parser.add_argument("--version", action="version", version=f"streampol {library_version()}")
    commands = parser.add_subparsers(dest="command", required=True)

    command = commands.add_parser("info", help="show versions, devices and settings")
    command.add_argument("--json", action="store_true", help="for programs")

    command = commands.add_parser("demo", help="run, check and time reductions and scopes")
    command.add_argument("file", nargs="?", help="a .npy file; without one, generated data")

    command = commands.add_parser("config", help="print the flags that build a C program with this library")
    command.add_argument("--cflags", action="store_true", help="the compiler's flags")
    command.add_argument("--libs", action="store_true", help="the linker's flags")
    command.add_argument("--pkgconfigdir", action="store_true", help="the folder for PKG_CONFIG_PATH")
    command.add_argument("--cmakedir", action="store_true", help="the folder for CMake's streampol_DIR")
    return parser


def _run(argv: Sequence[str] | None) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    try:
        if arguments.command == "info":
            return info.run(arguments.json)
        if arguments.command == "demo":
            return demo.run(arguments.file)
        asked = (arguments.cflags, arguments.libs, arguments.pkgconfigdir, arguments.cmakedir)
        if not any(asked):
            parser.error("config needs --cflags, --libs, --pkgconfigdir or --cmakedir")
        return link_flags.run(*asked)
    except (ValueError, CudaError, MemoryError) as error:
        print(f"streampol: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    try:
        try:
            return _run(argv)
        finally:
            print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes again at exit.
        if isinstance(error, BrokenPipeError):  # The reader has had enough, as `head` does.
            return 128 + signal.SIGPIPE
        print(f"streampol: {error}", file=sys.stderr)
        return 1
