"""What visitors do in a browser."""

import re

PATIENCE = 240_000  # milliseconds, for a loaded machine
PHONE = {"viewport": {"width": 360, "height": 740}}
DESKTOP = {"viewport": {"width": 1280, "height": 1600}}


def serve_clinic(start, home, *options):
    """The process and its port."""
    process = start("clinic", "serve", "--home", home, "--host", "127.0.0.1", "--port", 0, *options)
    process.says("Photos confirmed")
    return process, int(re.search(r"localhost:(\d+)", process.log)[1])


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def send(page, photo, button="Take a photo"):
    """Give a path, or a photo's bytes, to the chooser that the button opens."""
    if isinstance(photo, bytes):
        photo = {"name": "leaf.jpg", "mimeType": "image/jpeg", "buffer": photo}
    page.wait_for_selector("[data-test-script-state=notRunning] input[type=file]", state="attached")
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files(photo)
    return chooser.value.element


def sign_in(page, password, name=None):
    if name:
        page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Password", exact=True).fill(password)
    press(page, "Sign in")


def fits(page):
    """Whether nothing sticks out sideways."""
    return page.evaluate("(m => m.scrollWidth <= m.clientWidth)(document.querySelector('.stMain'))")
