"""`python -m hf_debias` is `hf-debias`."""

from hf_debias.cli import main

main()
