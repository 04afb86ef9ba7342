"""The connections by which one service calls another."""

import aiohttp

_LONGEST_KEEP_ALIVE = 15  # seconds; aiohttp's own default, and shorter than the usual proxy's


def client_session(idle_timeout: float) -> aiohttp.ClientSession:
    """Drops an idle connection well before the other service closes it: a request that meets that close fails."""
    keep_alive = min(idle_timeout / 2, _LONGEST_KEEP_ALIVE)
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=keep_alive))
