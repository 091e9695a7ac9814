import re

from PIL import Image

from hf_debias.editing.splicing import splices


def test_texts_are_cut_between_words_or_else_characters():
    made = splices([("aa aa aa aa", "天天天天天"), ("bb bb bb bb", "地地地地地")], [1, 1], 40, 0)
    assert all(re.fullmatch(r"((aa|bb) ){3}(aa|bb)", first) and len(second) == 5 for first, second in made)
    assert ("aa aa bb bb", "天天地地地") in made


def test_an_image_gets_the_middle_of_another_and_the_rows_stay():
    rows = [Image.new("RGB", (2048, 1024), "red"), Image.new("RGB", (30, 30), "blue")]
    made = splices(rows, [1, 1], 12, 0)
    assert {each.size for each in made} == {(512, 256), (30, 30)}
    mixed = [each for each in made if len(each.getcolors()) == 2]
    assert mixed
    assert all(each.getpixel((each.width // 2, each.height // 2)) != each.getpixel((0, 0)) for each in mixed)
    assert [(each.size, len(each.getcolors())) for each in rows] == [((2048, 1024), 1), ((30, 30), 1)]
