"""Who is asking, and whether the request is valid. The HTTP API."""
