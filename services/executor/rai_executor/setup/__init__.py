"""`commands.setup`: an image that is derived from a base by some commands, and kept."""
