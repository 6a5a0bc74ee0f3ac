import zipfile
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.errors import SecureFLError
from secure_fl.photos import table
from secure_fl.photos.photo import Crop
from secure_fl.photos.scan import scan
from secure_fl.photos.table import SheetError
from tests.photos.samples import labels_of, reasons_of, write, write_zip

NAMES = ["1.jpg", "north/2.jpg", "south/São 3.JPG"]
RIGHT = dict(zip(NAMES, [("", "rust"), ("", "sã"), ("", "rust")], strict=True))
PLAIN = "file,label\n1.jpg,rust\nnorth/2.jpg,sã\nsouth/São 3.JPG,rust\n"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write(tmp_path_factory.mktemp("photos"), NAMES)


def read(root, text, **options):
    sheet = root.parent / "labels.csv"
    sheet.write_bytes(text if isinstance(text, bytes) else text.encode())
    return scan(root, labels=sheet, **options)


SHEETS = {
    "plain": PLAIN,
    "semicolons": PLAIN.replace(",", ";"),
    "tabs in UTF-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows-1252": PLAIN.encode("cp1252"),
    "title": "Survey, March, 2024\nPhoto labels;;\n\n" + PLAIN.replace(",", ";"),
    "a title of two cells": "Disease,survey of 2024\nPhotos,3\n" + PLAIN,
    "separator line": "sep=;\n" + PLAIN.replace(",", ";"),
    "empty rows": PLAIN.replace("\n", "\n,\n\n"),
    "repeated header": PLAIN + PLAIN,
    "no header": PLAIN.removeprefix("file,label\n"),
    "unknown headings": PLAIN.replace("file,label", "kuva,tauti"),
    "Windows paths": (
        "file,label\nC:\\Ana\\1.jpg,rust\n.\\north\\2.jpg,sã\nD:\\south\\São 3.JPG,rust"
    ),
    "case and form": (
        "FILE , Label\n 1.JPG , rust\nNORTH/2.JPG,sa\u0303\nsa\u0303o 3.jpg,Rust\n1.jpg,rust"
    ),
    "no extensions": ",image_id,class\n2,1,rust\n1,2,sã\n3,São 3,rust",
    "other columns": (
        'Doença;Notas;Nome da foto\nrust;a, b, c;1.jpg\nsã;"x\ny";2.jpg\nrust;;São 3.jpg'
    ),
    "label beside others": "file,disease,label\n1.jpg,a,rust\n2.jpg,b,sã\nSão 3.jpg,c,rust",
    "copied as paths": PLAIN.replace("1.jpg", '"""C:\\Ana\\1.jpg"""'),
    "a full stop": PLAIN + "1.jpg,rust.\n2.jpg,sã.\n" + PLAIN,
    "quoted semicolons": '"file","a;b",label\n1.jpg,";",rust\n2.jpg,";",sã\nSão 3.jpg,";",rust',
    "commas in every note": (
        "file;notes, if any;label\n1.jpg;a,b;rust\n2.jpg;0,5;sã\nSão 3.jpg;,;rust"
    ),
}


@pytest.mark.parametrize("text", SHEETS.values(), ids=SHEETS)
def test_sheets_as_they_are_saved(root, text):
    found = read(root, text)
    assert {n: (c, label.lower()) for n, (c, label) in labels_of(found, root).items()} == RIGHT
    assert found.skipped == []


def test_a_workbook(root, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    first, second, hidden = (book.create_sheet() for _ in range(3))
    for row in [["Survey"], [], [None, "Photo", "Class"], [None, 1, "rust"], [], [None, 2.0, "sã"]]:
        first.append(row)
    second.append(["south\\São 3.jpg", "rust"])
    hidden.append(["1.jpg", "an old label"])
    hidden.sheet_state = "hidden"
    book.save(tmp_path / "labels.xlsx")
    found = scan(root, labels=tmp_path / "labels.xlsx")
    assert (labels_of(found, root), found.skipped) == (RIGHT, [])


@pytest.mark.filterwarnings("error")
def test_what_openpyxl_could_not_write_back_is_no_warning(root, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["1.jpg", "rust"])
    book.save(tmp_path / "plain.xlsx")
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain:
        parts = {name: plain.read(name) for name in plain.namelist()}
    choices = b'<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}"/></extLst></worksheet>'
    name = "xl/worksheets/sheet1.xml"
    parts[name] = parts[name].replace(b"</worksheet>", choices)
    assert len(scan(root, labels=write_zip(tmp_path / "labels.xlsx", parts)).photos) == 1


@pytest.mark.parametrize("label", ["", "?", "—", "N/A", "#N/D", "#REF!", "#¡VALOR!", "#NAME?"])
def test_a_blank_or_a_formulas_error_is_no_class(root, label):
    found = read(root, f"file,label\n1.jpg,#1\n2.jpg,{label}")
    assert [photo.label for photo in found.photos] == ["#1"]
    assert "no label" in reasons_of(found)["2.jpg"]


def test_the_rows_of_a_folder_beside_this_one_label_nothing_here(tmp_path):
    root = write(tmp_path / "train", ["1.jpg", "2.jpg", "3.jpg"])
    found = read(root, "train/1.jpg,rust\ntest/1.jpg,blight\ntest/2.jpg,blight\n3.jpg,rust")
    assert labels_of(found, root) == {"1.jpg": ("", "rust"), "3.jpg": ("", "rust")}


def test_a_sheet_for_a_zip(tmp_path):
    root = write_zip(tmp_path / "photos.zip", [f"Leaves/{name}" for name in NAMES])
    assert labels_of(read(root, SHEETS["Windows paths"]), root / "Leaves") == RIGHT


def test_crops_come_from_a_column_the_label_or_a_known_folder(root):
    found = read(root, "photo,Crop name,Crop disease\n1.jpg,bean,rust\n2.jpg,,Corn___blight")
    assert list(labels_of(found, root).values()) == [("bean", "rust"), ("Corn", "blight")]
    crops = [Crop(name=name, classes=("rust",)) for name in ("North", "South")]
    assert read(root, "file,label\n2.jpg,rust", crops=crops).photos[0].crop == "North"


def test_every_row_and_photo_is_accounted_for(tmp_path):
    names = ["good", "blank", "torn", "absent", "a/twin", "b/twin", "south/moved"]
    root = write(tmp_path / "photos", [f"{name}.jpg" for name in names])
    rows = ["gone.jpg,x", "good.jpg,x", "blank.jpg,#N/A", "torn.jpg,x", "torn.jpg,y", "twin.jpg,x"]
    found = read(root, "\n".join(["file,label", *rows, "north/moved.jpg,x", ",x", ",y"]))
    assert list(labels_of(found, root)) == ["good.jpg"]
    assert len(found.skipped) == 10
    reasons = reasons_of(found)
    assert reasons["gone.jpg"] == "row 2 of labels.csv names no photo that is there"
    assert any("one of that name is in another folder" in file.reason for file in found.skipped)
    assert "no label" in reasons["blank.jpg"]
    assert "conflicting labels (x, y)" in reasons["torn.jpg"]
    assert "fits 2 photos" in reasons["twin.jpg"]
    assert reasons["absent.jpg"] == "it is not in labels.csv"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "No column"),
        ("file,label\nother.jpg,rust", "No column"),
        ("file,healthy,rust\n1.jpg,0,1", "which column"),
        ("file,crop\n1.jpg,bean", "which column"),
        ("file,class,disease\n1.jpg,a,b", "'class' and 'disease'"),
        ('file,label\n1.jpg,"rust\n2.jpg,rust', "quotation marks up to line 3"),
        ("file,label\n1.jpg,rust, early", "Row 2 .* more cells"),
        ("file,label\n1.jpg," + "x" * 101, "row 2 .* 100 characters"),
        (b"\xd0\xcf\x11\xe0\0\0\0", "save it as XLSX"),
    ],
)
def test_what_cannot_be_read_one_way_is_refused(root, text, message):
    with pytest.raises(SheetError, match=message):
        read(root, text)


def test_other_files_and_limits(root, tmp_path, monkeypatch):
    with pytest.raises(SheetError, match="not a file"):
        scan(root, labels=tmp_path / "gone.csv")
    with pytest.raises(SheetError, match="save it as XLSX"):
        scan(root, labels=write_zip(tmp_path / "labels.ods", {"content.xml": b""}))
    monkeypatch.setattr(table, "MAX_CELLS", 7)
    with pytest.raises(SheetError, match="over 7 cells"):
        read(root, PLAIN)
    monkeypatch.setattr(table, "MAX_SHEET_BYTES", 10)
    with pytest.raises(SheetError, match="MB"):
        read(root, PLAIN)


@given(st.lists(st.sampled_from(["1.jpg", "2", "file", "label", "crop", "x", *',;"\n\\/.'])))
def test_any_text_gives_a_full_account_or_a_refusal(root, pieces):
    with suppress(SecureFLError):
        found = read(root, "1.jpg,x\n" + "".join(pieces))
        paths = {file.path for file in found.photos + found.skipped}
        assert paths >= {root / name for name in NAMES}
