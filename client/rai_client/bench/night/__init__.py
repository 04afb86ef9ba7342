"""A deadline night: a class, each with a page open, hands in within a minute and waits for its grades."""
