"""Vega-Lite to SVG.

The engine takes most of a second to start, and holds the interpreter's lock meanwhile. So a command
starts it in a second process, which runs this file, while it does its own work.
"""

import atexit
import json
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

_engines: list[subprocess.Popen[bytes]] = []
_turn = threading.Lock()


def start() -> None:
    """Have the engine ready by the time that a chart is drawn."""
    if not _engines:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        with suppress(OSError):
            words = [sys.executable, "-P", __file__]
            _engines.append(subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=nowhere))
            atexit.register(_stop)


def to_svg(spec: dict[str, Any]) -> str:
    """If the second process has failed, the chart is drawn here, where any error can be seen."""
    with _turn, suppress(OSError, ValueError):
        for engine in _engines:
            assert engine.stdin
            assert engine.stdout
            engine.stdin.write(json.dumps(spec).encode() + b"\n")
            engine.stdin.flush()
            return str(json.loads(engine.stdout.readline()))
    return _draw(spec)


def _stop() -> None:
    with suppress(OSError), _engines.pop() as engine:
        engine.kill()


def _draw(spec: dict[str, Any]) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


if __name__ == "__main__":
    _draw({"mark": "point", "encoding": {"x": {"datum": 0}}, "data": {"values": [{}]}})
    for line in sys.stdin.buffer:
        print(json.dumps(_draw(json.loads(line))), flush=True)
