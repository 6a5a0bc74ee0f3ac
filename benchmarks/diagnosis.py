"""A warm diagnosis of a 12-megapixel photo, beside plain Pillow and torchvision."""

import io
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path

from PIL import Image

from benchmarks import loops
from benchmarks.processes import afresh
from benchmarks.rows import Row, quickest
from secure_fl.federation.order import Order
from secure_fl.progress import silent
from services.clinic.doctor import Doctor
from services.experiment import gather, run

SIZE = (4000, 3000)
TILE = 500  # small photos, enlarged a little, have about the detail that a phone records


def phone_photo(folder: Path) -> bytes:
    canvas, file = Image.new("RGB", SIZE), io.BytesIO()
    corners = product(range(0, SIZE[0], TILE), range(0, SIZE[1], TILE))
    for corner, path in zip(corners, cycle(sorted(folder.rglob("*.jpg")))):
        canvas.paste(Image.open(path).resize((TILE, TILE)), corner)
    canvas.save(file, "JPEG", quality=92)
    return file.getvalue()


def measure(photos: Path, scratch: Path) -> Iterator[Row]:
    folder = photos / "cotton/test"  # any model will do: its weights don't change its speed
    model, _ = run(Order(), gather(folder, None, None, 3, "iid", 0, print, silent), 0, silent)
    model.save(scratch / "model.safetensors")
    doctor = Doctor()
    doctor.load(scratch / "model.safetensors")

    photo = phone_photo(folder)
    peer = afresh(loops.diagnosis, photo)
    (ours,) = quickest(lambda: doctor.examine([photo], None), repeats=30)
    work = f"Diagnose a 12-megapixel JPEG of {len(photo) / 1e6:.1f} MB, warm"
    yield Row(work, "ms", peer * 1000, ours * 1000, target=3)
