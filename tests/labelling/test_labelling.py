"""`fedgauge label`, run as a user runs it, in a real browser."""

import subprocess
import sys
from contextlib import contextmanager

import httpx
import pandas as pd
import pytest

import fedgauge
from tests import making


@contextmanager
def serving(*arguments):
    """Yield the page's address, and then kill the server without warning."""
    command = [sys.executable, "-m", "fedgauge", "label", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(line for line in server.stdout if line.startswith("http")).strip()
        finally:
            server.kill()


def press(page, keys, answered_before):
    for number, key in enumerate(keys, answered_before + 1):
        page.get_by_text(f"Case {number} of").wait_for()
        page.keyboard.press(key)
    page.locator(f"progress[value='{answered_before + len(keys)}']").wait_for()


@pytest.mark.slow
def test_thirty_images_by_keyboard_with_a_restart(browser, image_run, tmp_path):
    digits = making.digit_arrays()
    folder = making.write_pngs(tmp_path / "images", digits["images"][:120])
    release, sheet = making.release_of(image_run), tmp_path / "sheet.csv"
    drawn = fedgauge.sample(release, folder, n=30).iloc[:, 0]
    truth = [str(digits["labels"][int(name[:4])]) for name in drawn]
    page = browser.new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    with serving(release, folder, "-o", sheet, "-n", 30) as address:
        assert httpx.get(address.partition("?")[0], trust_env=False).status_code == 403
        page.goto(address)
        page.wait_for_function("() => document.querySelector('#case img')?.naturalWidth > 0")
        press(page, [*truth[:11], "?"], 0)
        page.keyboard.press("ArrowLeft")
        press(page, truth[11:13], 11)
    assert pd.read_csv(sheet, dtype=str).label.dropna().tolist() == truth[:13]

    with serving(release, folder, "-o", sheet) as address:
        page.goto(address)
        press(page, truth[13:], 13)
        assert "After 30 answers" in page.inner_text("#evidence")
        predicted = fedgauge.predict(release, folder).set_index(drawn.name).predicted[drawn]
        wrong = (predicted.astype(str) != truth).sum()
        assert f"got wrong: {wrong}" in page.inner_text("#mistakes")
    assert all(url.startswith("http://127.0.0.1:") for url in requests)
    assert pd.read_csv(sheet, dtype=str).label.tolist() == truth
    found = fedgauge.assess(release, folder, labels=sheet)
    assert making.pick(found.estimates, metric="accuracy").n_labelled == 30


@pytest.mark.slow
def test_a_patients_row_is_shown_as_text_without_the_models_answer(browser, tmp_path):
    markup = "<b id=injected>ward</b>"
    rows = making.scored(200).assign(id=lambda rows: "P" + rows.index.astype(str), ward=markup)
    rows.to_csv(tmp_path / "scores.csv", index=False)
    page = browser.new_page()
    with serving(tmp_path / "scores.csv", "-o", tmp_path / "s.csv", "--id-column", "id") as address:
        page.goto(address)
        page.get_by_text("Case 1 of 100").wait_for()
        assert page.locator("#case th").all_inner_texts() == ["id", "age", "pulse", "urea", "ward"]
        assert markup in page.inner_text("#case") and not page.locator("#injected").count()
        page.get_by_role("button", name="Yes").click()
        page.get_by_text("Case 2 of 100").wait_for()
    assert pd.read_csv(tmp_path / "s.csv").label.dropna().tolist() == [1]
