"""The kinds of test. To add one, write a file with `TESTS` and `probes(material, wanted)`, and list it here."""

from hf_debias.scanning.kinds import images, surface, swaps

TEXT_KINDS = (swaps, surface)
IMAGE_KINDS = (images,)
