import subprocess
import sys

import pytest

CHECK = "from transformers import AutoConfig; assert type(AutoConfig.for_model('prift')) is hf_debias.PriftConfig"


@pytest.mark.parametrize(
    "imports",
    [
        "import hf_debias.cli, sys; assert not {'torch', 'transformers'} & set(sys.modules)",
        "import transformers, hf_debias",
        "import hf_debias.models.modeling_prift",
    ],
    ids=["package first", "transformers first", "model module first"],
)
def test_auto_classes_know_our_models_in_any_import_order(imports):
    result = subprocess.run([sys.executable, "-c", f"{imports}; {CHECK}"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
