"""From uploads and jobs' changes to the versions of volumes."""
