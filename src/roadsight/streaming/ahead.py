"""Reading a source ahead, on a thread of its own."""

import threading
from collections import deque
from collections.abc import Generator, Iterable

_AHEAD = 3


def read_ahead[T](items: Iterable[T], newest_only: bool = False) -> Generator[T]:
    """The same items, a few of which are ready in advance. With `newest_only`, those not taken in time are dropped."""
    ready: deque[T] = deque(maxlen=1 if newest_only else None)
    changed, errors = threading.Condition(), []
    ended = stopped = False

    def read() -> None:
        nonlocal ended
        try:
            for item in items:
                with changed:
                    ready.append(item)
                    changed.notify()
                    changed.wait_for(lambda: stopped or len(ready) < _AHEAD)
                    if stopped:
                        break
            if isinstance(items, Generator):
                items.close()
        except Exception as error:
            errors.append(error)
        finally:
            with changed:
                ended = True
                changed.notify()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: ready or ended)
                if not ready:
                    break
                item = ready.popleft()
                changed.notify()
            yield item
    finally:
        with changed:
            stopped = True
            changed.notify()
        reader.join(timeout=2)  # a camera that hangs must not hang us
    if errors:
        raise errors[0]
