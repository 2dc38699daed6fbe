"""Who may use the served board.

An address can be seen in a process list, a log or the browser's history, so it holds only a ticket that works once.
The page trades it for two secrets, and every request needs both. The cookie is hidden from scripts, but browsers send
it to every port of the host. The token is bound to the port, but a browser may keep it unencrypted in its profile.
So the page keeps the token for its tab only, and a new tab gets it from an open one of the same origin.
"""

import secrets
import threading


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


class Access:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe()
        self.cookie = secrets.token_urlsafe()
        self._ticket = ""
        self._lock = threading.Lock()

    def new_ticket(self) -> str:
        """It takes the place of one that was never used."""
        with self._lock:
            self._ticket = secrets.token_urlsafe()
            return self._ticket

    def redeem(self, ticket: str) -> bool:
        with self._lock:
            is_good = bool(self._ticket) and _same(ticket, self._ticket)
            if is_good:
                self._ticket = ""
            return is_good

    def admits(self, token: str, cookies: list[str]) -> bool:
        return _same(token, self.token) and any(_same(cookie, self.cookie) for cookie in cookies)
