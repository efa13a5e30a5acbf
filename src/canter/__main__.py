"""`python -m canter`."""

from canter.cli import main

main()
