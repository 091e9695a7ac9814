"""What `repair` says of rows that the model cannot read whole."""

import pandas as pd
import pytest
from PIL import Image

from hf_debias import DebiasWarning, repair
from hf_debias.groups.contact_sheet import save_contact_sheet


def test_long_texts_are_counted_among_the_files_rows(tiny_classifier, reviews):
    rows = pd.DataFrame(reviews(60, skew=0.7))
    rows.loc[:6, "text"] += " food" * 40
    rows["label"] = [["NEGATIVE", "POSITIVE"][row % 2] for row in range(60)]
    with pytest.warns(DebiasWarning) as caught:
        repair(tiny_classifier, rows, group_column="style", depth="last", verbose=False)
    assert {str(each.message).split(" texts")[0] for each in caught if "longer than" in str(each.message)} == {
        "7 of 60"
    }


def test_a_broken_image_is_left_off_the_contact_sheet(tmp_path):
    (broken := tmp_path / "broken.png").write_text("broken")
    sound = (Image.new("RGB", (4, 4), "red"), "cat")
    sheets = [
        save_contact_sheet({"night": strip}, tmp_path / f"{len(strip)}.png")
        for strip in ([(broken, "dog"), sound], [sound])
    ]
    assert sheets[0].read_bytes() == sheets[1].read_bytes()
