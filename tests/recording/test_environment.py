import shutil
import subprocess

import pytest

from coldlink.recording.environment import find_commit, get_code_label


@pytest.mark.skipif(shutil.which("git") is None, reason="git is not installed")
def test_find_commit_marks_changed_source(tmp_path):
    def run_git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True).strip()

    source_path = tmp_path / "src" / "coldlink" / "model.py"
    source_path.parent.mkdir(parents=True)
    source_path.write_text("size = 1")
    assert find_commit(tmp_path) is None
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        run_git(*arguments)
    commit = run_git("rev-parse", "--short=7", "HEAD")
    assert find_commit(tmp_path) == commit

    source_path.write_text("size = 20")

    assert find_commit(tmp_path) == f"{commit}-dirty"


def test_get_code_label_prefers_commit_to_version():
    assert get_code_label({"environment": {"coldlink": "0.1.0", "commit": "abc1234"}}) == "abc1234"
    assert get_code_label({"environment": {"coldlink": "0.1.0"}}) == "0.1.0"
