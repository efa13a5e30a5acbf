"""Workers that act or learn on their own, in local processes or on a Ray cluster."""
