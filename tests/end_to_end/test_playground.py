import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.faces import SAMPLE, encoded, placed, stretched, write_dataset, zipped
from tests.support.processes import KEY

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")

GIVE_FILE = """([kind, bytes, name]) => {
  const files = new DataTransfer();
  files.items.add(new File([new Uint8Array(bytes)], name));
  document.dispatchEvent(kind === "drop"
    ? new DragEvent(kind, {dataTransfer: files})
    : new ClipboardEvent(kind, {clipboardData: files}));
}"""


@pytest.fixture
def page(server, tmp_path):
    """At a phone's width. It must raise no error and ask nothing of another host."""
    (tmp_path / "camera.mjpeg").write_bytes(encoded(placed()[0]) * 5)
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    camera.append(f"--use-file-for-fake-video-capture={tmp_path / 'camera.mjpeg'}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=camera)
        clipboard = ["clipboard-read", "clipboard-write"]
        page, faults = (
            browser.new_page(viewport={"width": 375, "height": 740}, permissions=clipboard),
            [],
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda r: r.url.startswith((server.url, "data:")) or faults.append(r.url)
        )
        # Playwright starts catching file dialogs in the background, too late for a key press.
        page.on("filechooser", lambda _: None)
        page.goto(server.url)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert faults == []
        browser.close()


def test_a_photo_by_keyboard(page, server):
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Enter")
    chooser.value.set_files(SAMPLE)
    expect(page.locator("#summary")).to_contain_text("1 face by default: decode")
    expect(page.locator("#faces")).to_contain_text("yaw")
    expect(page.get_by_role("row", name="nose_tip")).to_be_visible()
    page.get_by_role("button", name="Copy").press("Enter")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == f"curl --data-binary '@astronaut.jpg' '{server.url}/align'"


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_dropped_and_pasted_files(page, kind):
    page.evaluate(GIVE_FILE, [kind, list(encoded(placed()[0], "HEIF")), "<b>it's; x.heic"])
    expect(page.locator("#summary")).to_contain_text("1 face")
    expect(page.locator("#curl")).to_contain_text("""'@<b>it'\\''s; x.heic'""")
    page.evaluate(GIVE_FILE, [kind, [1, 2, 3], "junk"])
    expect(page.locator("#summary")).to_contain_text("not an image")


def test_the_webcam(page):
    page.get_by_role("button", name="Webcam").click()
    expect(page.locator("#summary")).to_contain_text("1 face", timeout=20_000)


def test_training_the_report_and_activation(page, server, tmp_path):
    page.get_by_label("API key").fill(KEY)
    page.get_by_label("Labelled faces").set_input_files(
        zipped(write_dataset(tmp_path / "set", stretched(6)))
    )
    page.get_by_label("Start from").select_option("default")
    page.get_by_label("Name", exact=True).fill("played")
    page.keyboard.press("Enter")
    expect(page.locator("#jobs li").first).to_contain_text("playedsucceeded", timeout=120_000)
    page.get_by_role("button", name="Report played").press("Enter")
    expect(page.frame_locator("iframe").get_by_role("heading", name="Worst fits")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Activate played").press("Enter")
    expect(page.locator("#models")).to_contain_text("played (active)")
    assert server.client.rollback().name == "default"
