"""The encoders that a fit needs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hf_debias.data.examples import Examples
from hf_debias.encoders.choice import is_open_clip, load_encoder
from hf_debias.encoders.encoder import Encoded, encode
from hf_debias.encoders.loading import load_config
from hf_debias.encoders.settings import DEFAULT_BACKEND
from hf_debias.errors import InputError, warn
from hf_debias.groups.evidence import Evidence
from hf_debias.groups.inference import load_reader


@dataclass(frozen=True)
class EncoderChoice:
    """The user's options on encoders. See `hf_debias.fit`.

    With `cloze`, a pair is encoded for how its texts relate, as a head needs it. Otherwise it is for what they say.
    """

    encoder: Any = None
    backbone: Any = None
    backend: str = DEFAULT_BACKEND
    prefix: str | None = None
    max_length: int | None = None
    cloze: bool = False

    def encode(self, examples: Examples, evidence: Sequence[Evidence], *, progress: bool) -> Encoded:
        """Load the encoder, and a second one if this evidence needs its prompts read. Then embed the examples."""
        images = examples.layout.images
        if self.backbone is not None and not images:
            raise InputError(f"{examples.table.name} holds no images, so there is no use for --backbone. Leave it out.")
        source = self.backbone if self.encoder is None else self.encoder
        encoder = load_encoder(
            source,
            images=images,
            pairs=self.cloze,
            prefix=self.prefix,
            max_length=self.max_length,
            backend=self.backend,
        )
        reader = load_reader(evidence, encoder, self.backbone, images=images)
        return encode(examples, encoder, "Encoding" if progress else None, reader)

    def warn_if_classifier(self, examples: Examples) -> None:
        """Point to `repair` if the encoder seems to be the user's own classifier, whose head a fit would drop."""
        source = self.encoder
        named = isinstance(source, str | os.PathLike)
        if source is None or (named and examples.layout.images and is_open_clip(os.fspath(source))):
            return
        config = load_config(os.fspath(source), "encoder") if named else getattr(source, "config", None)
        kinds = (getattr(config, "architectures", None) or ()) if named else [type(source).__name__]
        classifies = any(kind.endswith(("ForSequenceClassification", "ForImageClassification")) for kind in kinds)
        # Image backbones usually come with a head for ImageNet, which nobody means to keep.
        pretrained = examples.layout.images and getattr(config, "num_labels", 0) >= 1000
        if classifies and not pretrained and not hasattr(config, "fit_settings"):
            name = os.fspath(source) if named else "MODEL"
            warn(
                "The encoder is a classifier. fit throws its head away and starts anew, which can do worse than it "
                f"does now. To keep the head and mend it, run: hf-debias repair {name} TRAIN --out DIR"
            )
