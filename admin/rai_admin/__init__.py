"""The `raid` command: wires services to adapters, and manages users and the fleet."""
