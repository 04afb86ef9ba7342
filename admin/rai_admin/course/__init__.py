"""The commands for a course's staff. They read and write the store, so they reach a service of either size."""
