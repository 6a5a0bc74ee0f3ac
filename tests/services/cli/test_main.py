from types import SimpleNamespace

import pytest
import typer.core

from tests.photos.samples import write
from tests.services.stack import cli


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (
            ["simulat"],
            "No such command 'simulat'. Did you mean 'simulate'? See `secure-fl --help`.",
        ),
        (["photos", "check"], "Missing argument 'PHOTOS'. See `secure-fl photos check --help`."),
        (["photos", "check", "a\nb"], r"a\nb does not exist: check the path."),
    ],
)
def test_a_mistake_gets_one_line(arguments, line):
    assert cli(*arguments, status=2).err == f"Error: {line}\n"


def test_arguments_show_their_help():
    assert "A folder or ZIP" in cli("photos", "check", "--help").out


def test_wildcards_are_expanded_on_windows(tmp_path, monkeypatch):
    write(tmp_path, ["photos/rust/1.jpg"])
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(name="nt", environ={}))
    assert "Usable photos: 1" in cli("photos", "check", tmp_path / "pho*").out
