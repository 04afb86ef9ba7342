"""A job's volumes: from the archiver into the executor's cache, into a sandbox, and back."""
