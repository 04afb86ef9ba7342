"""Opening a link for the user."""

import os
import sys


def open_in_browser(url: str) -> None:
    """Only where there is a screen: a text browser would take over the terminal."""
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        import webbrowser

        webbrowser.open(url)
