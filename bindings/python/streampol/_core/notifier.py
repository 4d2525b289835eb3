"""A descriptor that becomes readable when a watched event is done."""

import itertools
from typing import Any, Generic, TypeVar

from .._ffi import ffi, lib
from .errors import check
from .handles import owning

Item = TypeVar("Item")

_TOKENS_AT_ONCE = 256


class Notifier(Generic[Item]):
    """`pending` has the item of each watch by its token, until the notifier's user removes it."""

    def __init__(self) -> None:
        created = ffi.new("streampol_notifier **")
        check(lib.streampol_notifier_create(created))
        self._native = owning(created[0], lib.streampol_notifier_destroy)
        self._tokens = itertools.count()
        self._taken, self._count = ffi.new("uint64_t[]", _TOKENS_AT_ONCE), ffi.new("size_t *")
        self.descriptor: int = lib.streampol_notifier_fd(self._native)
        self.pending: dict[int, Item] = {}

    def watch(self, event: Any, item: Item) -> int:
        """Returns a token that is delivered once the `streampol_event` is done or its GPU has failed."""
        # No lock: a finalizer or a signal handler may get here while this thread is already inside.
        token = next(self._tokens)
        self.pending[token] = item
        status = lib.streampol_notifier_watch(self._native, event, token)
        if status:
            del self.pending[token]
            check(status)
        return token

    def take(self) -> list[int]:
        """Some of the delivered tokens, oldest first. For one thread only."""
        check(lib.streampol_notifier_take(self._native, self._taken, _TOKENS_AT_ONCE, self._count))
        return list(self._taken[0 : self._count[0]])
