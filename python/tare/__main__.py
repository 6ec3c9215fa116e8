"""`python -m tare` is the `tare` command."""

from tare._command import main

main()
