import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dashboard import uploads
from dashboard.uploads import MAX_FILES
from services.clinic.client import Farmer
from services.clinic.clinic import Clinic
from services.clinic.doctor import Doctor
from services.clinic.server import clinic_app
from services.web import Server, in_background, listen
from tests.dashboard.kit import DESKTOP, PATIENCE, fits, follow, press, send, serve_clinic, sign_in
from tests.services.clinic.kit import MARKUP, SECRET, dark, leaf, model_of, with_metadata
from tests.services.federation.federation import free_port
from tests.services.stack import cli, make_home, until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def clinic(start, drawn, tmp_path_factory):
    home = tmp_path_factory.mktemp("clinic")
    password = cli("clinic", "add-expert", "expert", "--home", home).out.strip()
    _, port = serve_clinic(start, home, "--model", model_of(drawn))
    return SimpleNamespace(
        url=f"http://clinic.test:{port}",
        local=f"http://127.0.0.1:{port}",
        password=password,
        photos=home / "photos",
    )


def verdict(page):
    return page.locator(".verdict h1")


def test_the_first_load_is_small_and_calls_nobody_else(clinic, visit):
    page, requests, frames = visit(), [], []
    page.on("requestfinished", lambda request: requests.append(request))
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
    page.goto(clinic.url)
    expect(page.get_by_role("button", name="Take a photo")).to_be_visible()
    expect(page.get_by_text("Kiswahili")).to_be_visible()
    page.wait_for_load_state("networkidle")
    sizes = [request.sizes() for request in requests]
    total = sum(size["responseBodySize"] + size["responseHeadersSize"] for size in sizes)
    total += sum(map(len, frames))
    print(f"First load: {total:,} bytes")
    assert 100_000 < total < 1_000_000
    assert all(request.url.startswith(clinic.url) for request in requests)


def test_a_diagnosis_where_the_browser_blocks_the_camera(clinic, visit, drawn):
    page = visit(clinic.url)
    assert page.evaluate("navigator.mediaDevices") is None
    with page.expect_file_chooser() as chooser:
        page.wait_for_selector("input[type=file]", state="attached")
        press(page, "Take a photo")
    assert chooser.value.element.get_attribute("capture") == "environment"
    send(page, [leaf(drawn, "rust", 0), leaf(drawn, "rust", 1)], "Choose photos")
    expect(verdict(page)).to_have_text("Rust")
    expect(page.locator(".segment")).to_have_count(8)
    expect(page.get_by_text("No expert has checked it yet")).to_be_visible()
    assert fits(page)
    press(page, "Check another plant")
    expect(page.get_by_text("Is my plant sick?")).to_be_visible()
    send(page, leaf(drawn, "healthy"))
    expect(verdict(page)).to_have_text("Looks healthy")


def test_an_abstention_in_the_browsers_language(clinic, visit):
    page = visit(clinic.url, locale="sw-KE")
    send(page, dark(), "Piga picha")
    expect(verdict(page)).to_have_text("Sina uhakika")
    expect(page.get_by_text("Bado haijakaguliwa na mtu")).to_be_visible()
    page.get_by_text("English").click()
    expect(page.locator(".verdict")).to_contain_text("too dark.Take it again in daylight")
    expect(page.locator(".segment")).to_have_count(0)


def test_a_corrupt_or_huge_upload_is_explained_and_the_next_works(clinic, visit, drawn, tmp_path):
    page = visit(clinic.url)
    send(page, leaf(drawn, "rust").read_bytes()[:900])
    expect(page.get_by_role("alert")).to_contain_text("leaf.jpg is not a photo that can be read")
    (huge := tmp_path / "huge.jpg").write_bytes(bytes(32 * 2**20))
    send(page, huge)
    expect(page.get_by_text("The photo was not sent")).to_be_visible()
    send(page, leaf(drawn, "rust"))
    expect(verdict(page)).to_have_text("Rust")
    expect(verdict(page)).to_be_in_viewport()


def test_a_page_holds_only_so_many_uploads(clinic, visit):
    page = visit(clinic.local)
    with page.expect_request("**/upload_file/**") as sent:
        send(page, dark())
    press(page, "Check another plant")
    expect(page.get_by_text("Is my plant sick?")).to_be_visible()
    url, headers = sent.value.url, sent.value.all_headers()
    headers = {name: headers[name] for name in ("cookie", "x-xsrftoken")}
    with httpx.Client(headers=headers, trust_env=False, timeout=240) as http:
        large = {"file": ("leaf.jpg", bytes(29 * 2**20))}
        statuses = [http.put(f"{url}{n}", files=large).status_code for n in range(6)]
        assert statuses == [204] * 5 + [413]
        for n in range(5):
            http.delete(f"{url}{n}").raise_for_status()
        empty = {"file": ("leaf.jpg", b"")}
        statuses = [http.put(f"{url}{n}", files=empty).status_code for n in range(MAX_FILES + 1)]
        assert statuses == [204] * MAX_FILES + [413]


def test_a_page_whose_photos_were_cleared_asks_for_them_again(visit, drawn, tmp_path, monkeypatch):
    """A clinic in this process, with room for the photos of one page."""
    photo = leaf(drawn, "rust")
    monkeypatch.setattr(uploads, "MAX_BYTES", 2 * photo.stat().st_size)
    clinic = Clinic(tmp_path, Doctor(), 90)
    clinic.doctor.load(model_of(drawn))
    with listen("127.0.0.1", 0) as listener, in_background(Server(clinic_app(clinic)), listener):
        first, second = (visit(f"http://127.0.0.1:{listener.getsockname()[1]}") for _ in range(2))
        for page in (first, second):
            send(page, photo)
            expect(verdict(page)).to_have_text("Rust")
        first.get_by_role("button", name="Send to an expert").click()
        expect(first.get_by_text("Please send them again")).to_be_visible()
        send(first, photo)
        expect(verdict(first)).to_have_text("Rust")


def test_a_photo_taken_while_the_connection_is_down_arrives(clinic, visit, drawn):
    page = visit()
    page.add_init_script(
        "window.WebSocket = class extends WebSocket {"
        "constructor(...given) { super(...given); window.link = this; } }"
    )
    page.goto(clinic.url)
    page.wait_for_selector("[data-test-script-state=notRunning] input[type=file]", state="attached")
    with page.expect_file_chooser() as chooser:
        press(page, "Take a photo")
    page.route("**/_stcore/health", lambda route: route.abort())
    page.evaluate("link.close()")
    page.wait_for_selector("[data-test-connection-state=PINGING_SERVER]")
    chooser.value.set_files(leaf(drawn, "rust"))
    expect(page.get_by_text("Sending the photo")).to_be_visible()
    page.unroute("**/_stcore/health")
    expect(verdict(page)).to_have_text("Rust")


def test_a_case_from_farmer_to_expert_to_training_folder(clinic, visit, drawn):
    farmer = visit(clinic.url)
    send(farmer, with_metadata(leaf(drawn, "rust")))
    farmer.get_by_label("What have you noticed?").fill(MARKUP)
    press(farmer, "Send to an expert")
    expect(farmer.get_by_role("alert")).to_contain_text("agree that an expert may see")
    for consent in ("may see my photos.", "improve the model", "Other farmers may see"):
        farmer.get_by_text(consent).click()
    press(farmer, "Send to an expert")
    link = farmer.get_by_label("Copy").input_value()
    assert farmer.url == link

    expert = visit(f"{clinic.local}/experts", **DESKTOP)
    sign_in(expert, clinic.password, "expert")
    expect(expert.get_by_text(MARKUP)).to_be_visible()
    press(expert, "Open")
    press(expert, "Ask for a new photo")
    expect(expert.get_by_text("Asked for a new photo")).to_be_visible()

    farmer = visit(link)  # another day, another phone
    expect(farmer.get_by_text("asks for a new photo")).to_be_visible()
    send(farmer, leaf(drawn, "rust", 1))
    expect(farmer.get_by_text("Waiting for an expert")).to_be_visible()

    press(expert, "Confirm the label")  # on a page that still shows one photo
    expect(expert.get_by_text("The farmer has added a photo")).to_be_visible()
    expert.reload()  # and still signed in
    press(expert, "Open")
    expect(expert.get_by_text("Photo 2 shows the class")).to_be_visible()
    assert not list(clinic.photos.rglob("*.jpg"))
    press(expert, "Confirm the label")
    expect(expert.get_by_text("Photos in the training folder: 2")).to_be_visible()
    filed = list((clinic.photos / "rust").iterdir())
    assert len(filed) == 2 and not any(SECRET.encode() in file.read_bytes() for file in filed)
    expert.get_by_label("Write to the farmer").fill("Remove the worst leaves.")
    press(expert, "Send")
    expect(expert.locator(".message")).to_have_count(2)
    press(expert, "Publish")
    expect(farmer.get_by_text("Remove the worst leaves.")).to_be_visible()
    expect(farmer.get_by_text("Checked by expert.")).to_be_visible()

    neighbour = visit(f"{clinic.url}/community")
    expect(neighbour.get_by_text(MARKUP)).to_be_visible()
    press(neighbour, "Write an answer")
    neighbour.get_by_label("Your answer").fill("<b>Mine too</b>")
    press(neighbour, "Send")
    expect(neighbour.get_by_text("once an expert has read it")).to_be_visible()
    press(expert, "← Back to the queue")
    expert.get_by_role("radio", name="Community").click()
    press(expert, "Approve")
    expect(expert.get_by_text("On the board", exact=True)).to_be_visible()
    neighbour.reload()
    expect(neighbour.get_by_text("<b>Mine too</b>")).to_be_visible()
    assert fits(farmer) and fits(neighbour)

    for count in (0, 2):
        farmer.wait_for_selector("[data-test-script-state=notRunning]")
        farmer.get_by_text("My photos may be used").click()
        until(lambda count=count: len(list(clinic.photos.rglob("*.jpg"))) == count)
    press(farmer, "Delete this case")
    press(farmer, "Yes, delete")
    expect(farmer.get_by_text("Your case and its photos are deleted")).to_be_visible()
    assert not list(clinic.photos.rglob("*.jpg"))
    expect(visit(link).get_by_role("alert")).to_contain_text("does not exist")


def test_the_desk_is_shut_to_strangers(clinic, visit):
    page = visit(f"{clinic.url}/experts")
    expect(page.get_by_text("can't sign in over plain HTTP")).to_be_visible()
    expect(page.get_by_label("Password")).to_have_count(0)
    page = visit(f"{clinic.local}/experts")
    sign_in(page, "guess", "expert")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    assert page.goto(f"{clinic.url}/_stcore/metrics").status == 404
    neighbour = "http://localhost:1"  # a page that Streamlit itself would admit
    with pytest.raises(InvalidStatus, match="403"):
        connect(
            f"{clinic.local.replace('http', 'ws')}/_stcore/stream", origin=neighbour, proxy=None
        )
    page.goto(f"{clinic.url}/case?key=%E0%A4%95%0A<b>")
    expect(page.get_by_role("alert")).to_contain_text("does not exist")


def test_under_https_an_expert_signs_in_from_anywhere(start, visit, drawn, tmp_path):
    certificate, key = make_home(tmp_path / "issuer").certificate()
    password = cli("clinic", "add-expert", "expert", "--home", tmp_path).out.strip()
    url = f"https://clinic.test:{(port := free_port())}"
    options = ("--certificate", certificate, "--key", key, "--address", url, "--port", port)
    options += ("--host", "127.0.0.1", "--home", tmp_path, "--model", model_of(drawn))
    start("clinic", "serve", *options).says(f"Experts: {url}/experts")
    page = visit(f"{url}/experts", ignore_https_errors=True)
    sign_in(page, password, "expert")
    expect(page.get_by_text("Signed in as expert.")).to_be_visible()


def test_an_expert_edits_the_advice_and_signs_out(clinic, visit):
    page = visit(f"{clinic.local}/experts", **DESKTOP)
    sign_in(page, clinic.password, "expert")
    page.get_by_role("radio", name="Advice").click()
    page.get_by_label("Prevention").fill("Walk the field on Mondays.")
    press(page, "Save")
    expect(page.get_by_text("Last saved by expert.")).to_be_visible()
    with httpx.Client(base_url=clinic.local, trust_env=False) as http:
        assert Farmer(http).advice("", "healthy", "en").prevention == "Walk the field on Mondays."
    press(page, "Sign out")
    follow(page, "Community")
    page.goto(f"{clinic.local}/experts")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_twenty_farmers_at_once(clinic, visit, drawn):
    labels = ["rust", "leaf_spot"] * 10
    context = visit().context
    context.set_default_timeout(PATIENCE)
    pages = [context.new_page() for _ in labels]
    for page in pages:
        page.goto(clinic.url)
    for page, label in zip(pages, labels, strict=True):
        page.locator("input[type=file]").set_input_files(leaf(drawn, label))

    def post(label):
        with httpx.Client(base_url=clinic.local, trust_env=False, timeout=240) as http:
            return Farmer(http).diagnose([leaf(drawn, label).read_bytes()]).label

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(post, labels)) == labels
    for page, label in zip(pages, labels, strict=True):
        expect(verdict(page)).to_have_text(re.compile(label.replace("_", " "), re.IGNORECASE))
