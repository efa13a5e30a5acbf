"""One HTML page about runs, trials and searches."""
