"""Where the standalone build starts."""

from tines.cli import main

main(prog_name="tines")
