"""The first run compiles Numba's kernels, and would otherwise seem to hang."""

import sys

from numba.core import event

from roadsight.cli.console import note


class _Announcer(event.Listener):
    said = False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            self.said = True
            note("Compiling for this machine. That takes about half a minute, and only once.")

    def on_end(self, _: event.Event) -> None:
        pass


def announce_compiling() -> None:
    if sys.stderr.isatty():
        event.register("numba:compile", _Announcer())
