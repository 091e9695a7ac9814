from tests.zeroshot.conftest import backbones, image_folder, letter_tokenizer, prompts  # noqa: F401
