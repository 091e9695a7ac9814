"""sentence-transformers on OpenVINO, as a process that encodes each line of texts that it reads.

It runs in an environment of its own, since optimum-intel holds transformers to an older release. So it imports nothing
of this project's. Arguments: the model, and a folder that keeps its exports.
"""

import csv
import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

_QUANTISED = "openvino/openvino_model_qint8_quantized.xml"
CALIBRATION_TEXTS = 8  # its default is 300, which changes the scales, and not the speed


def load(name: str, folder: Path, texts: list[str]) -> Any:
    """The model as its makers advise: exported, and statically quantised to int8 on some of the `texts`."""
    from optimum.intel import OVQuantizationConfig
    from sentence_transformers import SentenceTransformer, export_static_quantized_openvino_model

    def opened(source: object, **options: str) -> Any:
        one_thread = {"ov_config": {"INFERENCE_NUM_THREADS": "1"}}
        return SentenceTransformer(str(source), backend="openvino", device="cpu", model_kwargs=one_thread | options)

    if not (folder / "modules.json").is_file():
        opened(name).save_pretrained(str(folder), create_model_card=False)
    if not (folder / _QUANTISED).is_file():
        (folder / "texts").mkdir(exist_ok=True)
        with (folder / "texts/train.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["text"], *zip(texts)])
        data = (str(folder / "texts"), "default", "train", "text")
        settings = OVQuantizationConfig(num_samples=min(len(texts), CALIBRATION_TEXTS))
        export_static_quantized_openvino_model(opened(folder), settings, str(folder), *data)
    return opened(folder, file_name=_QUANTISED)


def main(name: str, folder: str) -> None:
    """Answer each request with the CPU seconds that it took and its embeddings."""
    sys.modules["openvino_telemetry"] = None  # so that OpenVINO reports nothing to its maker
    model = None
    for request in map(json.loads, sys.stdin):
        with redirect_stdout(sys.stderr):
            if model is None:
                model = load(name, Path(folder), request["texts"])
            model.max_seq_length, start = request["max_length"], time.process_time()
            embeddings = model.encode(request["texts"], prompt=request["prefix"], normalize_embeddings=True)
        print(json.dumps([time.process_time() - start, embeddings.tolist()]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
