import errno

from common.runtime.files import atomic
from tests.helpers import refusal


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with atomic(tmp_path / "model.pt") as file:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "model.pt").write_bytes(b"earlier")
    assert "No space left" in refusal(fill_the_disk)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]
