"""The `rai` command. It runs on Python 3.9 and on Windows, and imports only what the command in hand needs."""

__version__ = "1.0.0"
