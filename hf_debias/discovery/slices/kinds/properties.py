"""Simple measures of a text or an image."""

from collections.abc import Iterator

from hf_debias.data.measures import OF_IMAGES, OF_TEXTS, OVERLAP
from hf_debias.data.rules import Range
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.slices.traits import FixedKind, Trait, thresholds
from hf_debias.groups.rules import measured

_SUBJECTS = {
    "capitals": "the share of capitals",
    "digits": "the share of digits",
    "punctuation": "the share of punctuation",
    "non-ascii": "the share of characters outside ASCII",
    "detail": "fine detail",
}
_UNITS = {"length": " characters", "size": " pixels", "width": "% of height"}


class PropertySlices(FixedKind):
    """Length, capitals and the like, a pair's shared words, or an image's brightness, colour, detail and size."""

    name = "property"

    def propose(self, sample: SearchSample) -> Iterator[Trait]:
        """A few cuts of each measure."""
        layout = sample.examples.layout
        columns = layout.text_columns
        if len(columns) > 1:
            sources = {
                Range(name, column): f"{_SUBJECTS.get(name, name)} in {column}"
                for column in columns
                for name in OF_TEXTS
            }
            sources[Range(OVERLAP)] = f"the share of {columns[1]}'s words that {columns[0]} has too"
        else:
            sources = {Range(name): _SUBJECTS.get(name, name) for name in (OF_IMAGES if layout.images else OF_TEXTS)}
        for source, subject in sources.items():
            name = str(source.measure)
            yield from thresholds(measured(source, sample.examples, name), source, subject, _UNITS.get(name, "%"))
