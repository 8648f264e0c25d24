"""The release. Reading it from the package's metadata would cost the service a megabyte."""

VERSION = "1.1.0"
