"""Loads the C library, and refuses one that is older than this package. The package imports this first."""

_ADVICE = (
    "A process has only one copy, so another package or LD_PRELOAD may have loaded an old one first: "
    "upgrade that copy, or import streampol before it"
)


def version_text(version: int) -> str:
    return f"{version // 1_000_000}.{version // 1000 % 1000}.{version % 1000}"


def _check() -> None:
    try:
        from ._ffi import lib
    except ImportError as error:
        if "STREAMPOL_" not in str(error):  # The loader names the symbol version that it missed.
            raise
        raise ImportError(f"libstreampol is too old for this package ({error}). {_ADVICE}") from None
    loaded, needed = lib.streampol_version(), lib.STREAMPOL_VERSION
    if loaded // 1000 < needed // 1000:
        raise ImportError(
            f"libstreampol {version_text(loaded)} is too old for this package, which needs "
            f"{version_text(needed // 1000 * 1000)} or later. {_ADVICE}"
        )


_check()
