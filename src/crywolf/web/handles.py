"""The ids that cards have in the browser.

Tasks are numbered as they are queued, so a number out of turn would mark an adjudication. A handle
hides the number, and means nothing to another rater or in another project.
"""

import hmac

from crywolf.errors import CrywolfError

_TAG, _NUMBER = 12, 4


class Handles:
    """One rater's handles. They outlast a restart and a new link, as unsaved answers must."""

    def __init__(self, secret: bytes, rater: str) -> None:
        self._key = hmac.digest(secret, rater.encode(), "sha256")

    @property
    def owner(self) -> str:
        """Names this rater of this project, for the browser to file their unsaved answers under."""
        return self._digest(b"owner")[:_TAG].hex()

    def of(self, task: int) -> str:
        tag = self._digest(b"tag%d" % task)[:_TAG]
        return (tag + (task ^ self._mask(tag)).to_bytes(_NUMBER)).hex()

    def task(self, handle: str) -> int:
        try:
            data = bytes.fromhex(handle)
        except ValueError:
            data = b""
        task = int.from_bytes(data[-_NUMBER:]) ^ self._mask(data[:_TAG])
        if not hmac.compare_digest(bytes.fromhex(self.of(task)), data):
            raise CrywolfError("That card is not one of yours.", "Reload the page.")
        return task

    def _mask(self, tag: bytes) -> int:
        return int.from_bytes(self._digest(b"mask" + tag)[:_NUMBER])

    def _digest(self, message: bytes) -> bytes:
        return hmac.digest(self._key, message, "sha256")
