"""The policy and the other settings. The C library reads and keeps them."""

import enum
import os
from typing import TypedDict

from .._ffi import ffi, lib
from .._library import version_text
from .errors import ConfigError, check, type_name


class Policy(str, enum.Enum):
    """Whom a policy stream belongs to."""

    PER_THREAD = "per-thread"
    PER_TASK = "per-task"
    SINGLE = "single"

    __str__ = str.__str__


class Settings(TypedDict):
    """What `config` returns."""

    policy: Policy
    max_streams: int
    priority: int
    ordering: str


_POLICY_CODES = {policy: getattr(lib, f"STREAMPOL_POLICY_{policy.name}") for policy in Policy}
_POLICIES = {code: policy for policy, code in _POLICY_CODES.items()}
_ORDERINGS = {lib.STREAMPOL_ORDERING_EXPLICIT: "explicit", lib.STREAMPOL_ORDERING_HOST: "host"}


def config() -> Settings:
    """A dict of the settings in force. A bad file or environment variable raises `ConfigError`."""
    settings = ffi.new("streampol_config *", {"size": ffi.sizeof("streampol_config")})
    check(lib.streampol_get_config(settings))
    return {
        "policy": _POLICIES[settings.policy],
        "max_streams": settings.max_streams,
        "priority": settings.priority,
        "ordering": _ORDERINGS[settings.ordering],
    }


def get_policy() -> Policy:
    """The policy in force. A bad file or environment variable raises `ConfigError`."""
    return config()["policy"]


def set_policy(policy: Policy | str) -> None:
    """Sets the policy, above the environment and the file. Streams already handed out stay as they are."""
    if not isinstance(policy, str):
        raise TypeError(f"policy must be a string or a Policy, not {type_name(policy)}")
    try:
        known = Policy(policy.strip().lower().replace("_", "-"))
    except ValueError:
        raise ConfigError(f"unknown policy {policy!r}; the choices are {', '.join(Policy)}") from None
    check(lib.streampol_set_policy(_POLICY_CODES[known]))


def load_config(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> None:
    """Reads the `[streaming]` table of a TOML file. The environment and `set_policy` still beat it."""
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"the path {path!r} has a null byte")
    check(lib.streampol_load_config(encoded))


def library_version() -> str:
    """The version of the C library that is loaded."""
    return version_text(lib.streampol_version())
