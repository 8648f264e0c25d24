"""`python -m tines.cli`."""

from tines.cli import main

main(prog_name="tines")
