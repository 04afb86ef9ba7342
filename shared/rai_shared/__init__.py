"""What the services have in common: the records they exchange, and the bus, store and blob adapters."""
