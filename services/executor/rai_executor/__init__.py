"""Runs jobs in containers. The only code that talks to Docker."""
