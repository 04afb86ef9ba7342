"""The archiver's routes. Each is reached by a signed link: a gateway's own, a user's, or an attempt's."""
