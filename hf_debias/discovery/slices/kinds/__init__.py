"""The kinds of slice. A new one is a `SliceKind` in this folder, and an entry here."""

from hf_debias.discovery.slices.kinds.clusters import ClusterSlices, PhraseSlices
from hf_debias.discovery.slices.kinds.columns import ColumnSlices
from hf_debias.discovery.slices.kinds.properties import PropertySlices
from hf_debias.discovery.slices.kinds.words import WordSlices
from hf_debias.discovery.slices.traits import SliceKind

KINDS: tuple[type[SliceKind], ...] = (ColumnSlices, WordSlices, PropertySlices, ClusterSlices, PhraseSlices)
"""The plainest first: of slices with the same rows, that one is shown."""
