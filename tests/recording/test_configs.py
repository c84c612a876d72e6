import pytest

from coldlink.recording.configs import get_dataset_name


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("data/events.csv.gz", "events"),
        (["oog/ICEWS14/", "more.csv"], "ICEWS14"),
        ("postgresql://user:secret@localhost", "facts"),
        ([("a", "likes", "b", 1)], "facts"),
    ],
)
def test_get_dataset_name_uses_first_path_only(source, expected):
    assert get_dataset_name(source) == expected
