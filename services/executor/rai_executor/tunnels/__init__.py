"""The ways into a running job: `rai shell`, `exec`, `cp` and `forward`. Each is one more process in its sandbox."""
