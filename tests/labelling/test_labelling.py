"""The labelling page, in a real browser. The patients and images are simulated."""

import io
import os
import queue
import signal
import subprocess
import sys
import time
import webbrowser
from urllib.parse import urlparse

import httpx
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect
from scipy import special

import fedgauge
from fedgauge.report.wording import HEADLINES
from tests import making

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

ROWS = making.scored(1000, slope=2).assign(patient=lambda rows: "P" + rows.index.astype(str))
EXPORT = ROWS.drop(columns="label")
TRUTH = ROWS.set_index("patient")


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "sheet.csv"


def read(sheet):
    return pd.read_csv(sheet, dtype=str, keep_default_na=False)


def labels_in(sheet):
    return [label for label in read(sheet).label if label]


def begun(sheet, n_labelled, **options):
    """Write a sheet whose first lines have their true labels. Return those of all its lines."""
    drawn = fedgauge.sample(EXPORT, **options)
    truth = drawn.patient.map(TRUTH.label).astype(str)
    drawn.assign(label=truth.where(drawn.index < n_labelled, "")).to_csv(sheet, index=False)
    return truth.tolist()


def choice(page, text):
    return page.locator("#choices").get_by_role("button", name=text, exact=True)


def press(page, key):
    """Answer by a key, and wait until that is saved."""
    expect(page.locator(f"#choices [data-key='{key}']")).to_be_enabled()
    with page.expect_response("**/answer/**"):
        page.keyboard.press(key)
    page.wait_for_function("() => !isWaiting")


def answer(page, label):
    press(page, "ny"[int(label)])


def shown_columns(page):
    return page.locator("#case th").all_inner_texts()


def with_images(tmp_path, n_patients, n_each, side=32):
    """A table of scores for images of noise, whose files are named after their class."""
    rng = np.random.default_rng(0)
    paths = [f"pneumonia_{number}.png" for number in range(n_patients * n_each)]
    for path in paths:
        small = Image.fromarray(rng.integers(60, 200, (32, 32), dtype=np.uint8))
        small.resize((side, side), Image.Resampling.NEAREST).save(tmp_path / path)
    rows = pd.DataFrame({"path": paths, "score": rng.random(len(paths))})
    rows["patient"] = [f"P{number // n_each}" for number in rows.index]
    rows.to_csv(tmp_path / "images.csv", index=False)
    return tmp_path / "images.csv"


def with_classes(names):
    logits = np.random.default_rng(0).normal(size=(200, len(names)))
    rows = pd.DataFrame(special.softmax(logits, axis=1), columns=[f"score_{n}" for n in names])
    return rows.assign(patient=TRUTH.index[:200])


# The clinician is blind


def test_only_the_id_and_the_chosen_columns_are_shown(label, caplog):
    markup = "<b id=injected>ward</b>"
    rows = ROWS.rename(columns={"label": "died"}).assign(ward=markup)
    page = label(rows, label_column="died")
    expect(page.locator("#question")).to_have_text("Did this patient have the outcome (died)?")
    expect(page.locator("#identity")).to_have_text(f"patient {fedgauge.sample(rows).patient[0]}")
    assert shown_columns(page) == []

    page = label(rows, plan={"show": ["Ward", "age"]})
    assert shown_columns(page) == ["ward", "age"]
    assert 'The page shows: the id "patient", "ward", "age".' in caplog.text
    assert markup in page.inner_text("#case") and not page.locator("#injected").count()


def test_a_copy_of_the_score_or_the_outcome_is_shown_only_by_name(label, caplog):
    rows = ROWS.rename(columns={"label": "died"}).assign(
        sepsis_index=(100 * ROWS.score).round(),
        ai=(ROWS.score > 0.2) * 1,
        discharge=np.where(ROWS.label, "mortuary", "home"),
        advice="Risk " + (100 * ROWS.score).round().astype(str) + "% today",
        seen_by=np.where((ROWS.score > 0.2) & (ROWS.index % 3 > 0), "nurse", ""),
        prednisolone=ROWS.index % 2,
        proBNP=ROWS.age * 5,
    )
    page = label(rows, label_column="died", hide="urea", threshold=0.2, id_column="patient")
    assert shown_columns(page) == ["age", "pulse", "prednisolone", "proBNP"]
    assert all(f'"{name}"' in caplog.text for name in ("sepsis_index", "ai", "discharge", "died"))

    page = label(rows.drop(columns=["discharge", "seen_by", "advice"]), hide="urea", show="ai")
    assert shown_columns(page) == ["ai", "age", "pulse", "prednisolone", "proBNP"]
    assert "the labels may not be blind" in caplog.text


def test_the_browser_is_opened_without_the_token_in_its_arguments(label, monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    page = label(EXPORT, browser=True)
    address, given = page.url, opened.get(timeout=60)
    assert address.partition("token=")[2] not in given
    assert os.stat(urlparse(given).path).st_mode & 0o077 == 0
    assert httpx.get(address.partition("?")[0], trust_env=False).status_code == 403
    page.goto(given)
    expect(page).to_have_url(address)


@pytest.mark.long
def test_the_command_opens_the_page_and_ends_cleanly(tab, tmp_path, sheet):
    EXPORT.to_csv(tmp_path / "export.csv", index=False)
    arguments, mock = tmp_path / "arguments", tmp_path / "browser"
    mock.write_text(f'#!/bin/sh\necho "$@" > {arguments}.part; mv {arguments}.part {arguments}\n')
    mock.chmod(0o755)
    command = [sys.executable, "-m", "fedgauge", "label", tmp_path / "export.csv", "-o", sheet]
    environment = os.environ | {"BROWSER": str(mock)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = next(line for line in server.stdout if line.startswith("http")).strip()
            while not arguments.exists() and server.poll() is None:
                time.sleep(0.05)
            given = arguments.read_text().strip()
            redirect = urlparse(given).path
            assert address.partition("token=")[2] not in given
            tab.goto(given)
            answer(tab, 1)
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0 and not os.path.exists(redirect)
    choice(tab, "No").click()
    expect(tab.locator("#error")).to_contain_text("fedgauge does not answer")
    assert labels_in(sheet) == ["1"]


# No answer is given by accident, or lost


def test_a_double_click_answers_once_and_can_be_undone(label, sheet):
    page = label(EXPORT)
    choice(page, "Yes").click()
    expect(page.locator("#title")).to_have_text("Case 2 of 100")
    expect(choice(page, "Yes")).to_be_enabled()
    page.mouse.down(click_count=2)  # the second click of a slow double click
    page.mouse.up(click_count=2)
    # Press the key again a fifth of a second after the next case appears.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        observer.disconnect();
        setTimeout(() => document.dispatchEvent(new KeyboardEvent("keydown", {key: "n"})), 200);
    }).observe(document.querySelector("#title"), {childList: true})""")
    answer(page, 0)
    page.evaluate("new Promise(resolve => setTimeout(resolve, 300))")
    expect(page.locator("#undo")).to_be_enabled()
    assert labels_in(sheet) == ["1", "0"]

    expect(page.locator("#last")).to_contain_text(f"case 2 (patient {read(sheet).patient[1]}): No")
    page.locator("#undo").dblclick()
    expect(page.locator("#title")).to_have_text("Case 2 of 100")
    assert labels_in(sheet) == ["1"]


def test_neither_a_second_tab_nor_the_page_overwrites_an_answer(label, browser, sheet):
    page = label(EXPORT)
    with browser.new_page() as second:
        second.goto(page.url)
        expect(second.locator("#title")).to_have_text("Case 1 of 100")
        answer(page, 1)
        answer(second, 0)
        expect(second.locator("#error")).to_contain_text("Nothing was saved")
        expect(second.locator("#title")).to_have_text("Case 2 of 100")
    assert labels_in(sheet) == ["1"]

    read(sheet).assign(label="0").to_csv(sheet, index=False)
    answer(page, 1)
    expect(page.locator("#error")).to_contain_text("another program has changed sheet.csv")
    assert set(read(sheet).label) == {"0"}


def test_an_image_that_does_not_load_cannot_be_labelled(label, tmp_path, sheet):
    page = label(with_images(tmp_path, 30, 1))
    second = tmp_path / read(sheet).path[1]
    whole = second.read_bytes()
    second.write_bytes(whole[:50])
    answer(page, 1)
    expect(page.locator("#images")).to_contain_text("could not be loaded", use_inner_text=True)
    expect(choice(page, "Cannot tell")).to_be_enabled()
    expect(choice(page, "Yes")).to_be_disabled()
    page.keyboard.press("y")
    assert "pneumonia" not in page.content()

    second.write_bytes(whole)
    page.get_by_role("button", name="Try again").click()
    answer(page, 0)
    assert labels_in(sheet) == ["1", "0"]


@pytest.mark.parametrize(
    ("names", "options", "keys", "pressed"),
    [
        (["normal", "pneumonia"], {"positive_class": "pneumonia"}, "np", "normal"),
        ([str(number) for number in range(12)], {}, "0123456789", "3"),
    ],
)
def test_a_key_is_part_of_its_class_name(label, sheet, names, options, keys, pressed):
    page = label(with_classes(names), **options)
    assert page.locator("#choices kbd").all_inner_texts() == [*keys, "?"]
    press(page, pressed[0])
    assert labels_in(sheet) == [pressed]


# The clinician can finish


def test_the_clinician_can_stop_and_a_later_change_is_marked(label, sheet):
    criteria = {"minimum": "sensitivity=0.99", "threshold": 0.6}
    truth = begun(sheet, 49, n=200, **criteria)
    page = label(EXPORT)  # the sheet gives the criteria
    expect(page.locator("#evidence")).to_contain_text("you can stop")
    answer(page, truth[49])
    found = fedgauge.validate(EXPORT, labels=sheet, **criteria)
    assert found.verdict == "unsuitable" != fedgauge.validate(EXPORT, labels=sheet).verdict
    expect(page.locator("#evidence")).to_contain_text(f"50 answers: {HEADLINES['unsuitable']}")
    assert "The model said" not in page.inner_text("body")

    page.click("#reveal")
    first = TRUTH.loc[read(sheet).patient[:50]]
    wrong = np.flatnonzero((first.score >= 0.6) != first.label)
    expect(page.locator("#mistakes h2")).to_contain_text(f"got wrong: {len(wrong)} of 50")
    expect(page.locator("#evidence")).to_contain_text(found.scorecard[0]["message"])

    page = label(EXPORT)  # a restart does not forget what was shown
    page.click("#reveal")
    page.get_by_role("button", name="Look again").first.click()
    expect(page.locator("#seen")).to_contain_text("A change is marked")
    answer(page, 1 - int(truth[wrong[0]]))
    expect(page.locator("#changed h2")).to_contain_text("after you saw the model's: 1")
    saved = read(sheet)
    assert np.flatnonzero(saved.label != saved.blind_label).tolist() == [wrong[0]]
    corrected = fedgauge.validate(EXPORT, labels=sheet, **criteria)
    assert corrected.scorecard[0] != found.scorecard[0]
    expect(page.locator("#evidence")).to_contain_text(corrected.scorecard[0]["message"])
    assert "labels_not_blind" in [check["kind"] for check in corrected.checks]

    page.click("#resume")
    expect(page.locator("#title")).to_have_text("Case 51 of 200")


@pytest.mark.long
def test_the_verdict_is_that_of_assess_after_a_blind_correction(label, score_release, sheet):
    drawn = fedgauge.sample(score_release, EXPORT, minimum="auc=0.85")
    truth = drawn.patient.map(TRUTH.label)
    drawn.assign(label=truth.astype(str).where(drawn.index < 49, "")).to_csv(sheet, index=False)
    page = label(score_release, EXPORT)

    def expect_verdict_of_assess():
        found = fedgauge.assess(score_release, EXPORT, labels=sheet, minimum="auc=0.85")
        expect(page.locator("#evidence")).to_contain_text(f"50 answers: {HEADLINES[found.verdict]}")
        assert found.verdict.startswith("collect") and not page.locator("#reveal").count()

    answer(page, truth[49])
    expect_verdict_of_assess()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#title")).to_have_text("Case 50 of 100")
    answer(page, 1 - truth[49])
    expect_verdict_of_assess()
    answer(page, truth[50])
    expect(page.locator("#evidence")).to_be_hidden()  # it would no longer be the sheet's verdict


def test_a_finished_sheet_shows_the_models_answers_only_when_asked(label, sheet):
    truth = begun(sheet, 9, n=10)
    page = label(EXPORT, threshold=0.5)
    answer(page, truth[9])
    expect(page.locator("#title")).to_have_text("Every case is answered")
    expect(page.locator("#undo")).to_be_enabled()
    assert "blind_label" not in read(sheet) and not page.inner_text("#mistakes")
    page.click("#reveal")
    drawn = TRUTH.loc[read(sheet).patient]
    expect(page.locator("#mistakes article")).to_have_count(
        int(((drawn.score >= 0.5) != drawn.label).sum())
    )


# Images can be judged


def test_a_large_image_fills_the_window_with_zoom_pan_and_contrast(label, tmp_path):
    page = label(with_images(tmp_path, 2, 1, side=2048))
    image = page.locator("#images img")
    expect(choice(page, "Yes")).to_be_enabled()
    assert image.evaluate("image => image.naturalWidth") == 2048
    fitted = image.bounding_box()
    assert min(fitted["width"], fitted["height"]) > 0.9 * page.viewport_size["height"]

    def spread():
        shot = page.screenshot(clip={"x": 300, "y": 300, "width": 200, "height": 200})
        return np.asarray(Image.open(io.BytesIO(shot)).convert("L")).std()

    before = spread()
    page.get_by_label("Contrast").fill("1")
    assert spread() > 1.5 * before

    page.mouse.move(400, 400)
    page.mouse.wheel(0, -100)
    page.wait_for_function("() => viewer.panes[0].scale > 1")
    page.keyboard.press("+")
    zoomed = image.bounding_box()
    assert zoomed["width"] == pytest.approx(1.8 * fitted["width"])
    page.mouse.down()
    page.mouse.move(450, 430)
    page.mouse.up()
    assert image.bounding_box()["x"] == pytest.approx(zoomed["x"] + 50, abs=0.1)
    page.click("#reset")
    assert image.bounding_box() == fitted


@pytest.mark.parametrize("per_patient", [None, "max"])
def test_a_patients_images_are_side_by_side(label, tmp_path, sheet, per_patient):
    page = label(with_images(tmp_path, 15, 2), per_patient=per_patient, outcome="consolidation")
    expect(choice(page, "Yes")).to_be_enabled()
    left, right = (image.bounding_box() for image in page.locator("#images img").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    expect(page.locator("#identity")).to_contain_text(f"patient {read(sheet).patient[0]}")
    expect(page.locator("#question")).to_contain_text("consolidation")
    captions = [] if per_patient else ["Label this image", "Same patient"]
    assert page.locator("figcaption").all_inner_texts() == captions
    answer(page, 1)
    assert labels_in(sheet) == ["1"] * (2 if per_patient else 1)


@pytest.mark.long
def test_thirty_images_by_keyboard_with_a_restart(label, image_run, tmp_path, sheet):
    digits = making.digit_arrays()
    folder = making.write_pngs(tmp_path / "images", digits["images"][:120])
    release = making.release_of(image_run)
    drawn = fedgauge.sample(release, folder, n=30).iloc[:, 0]
    truth = [str(digits["labels"][int(name[:4])]) for name in drawn]

    page = label(release, folder, n=30)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    for key in [*truth[:11], "?"]:
        press(page, key)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#title")).to_have_text("Case 12 of 30")
    for key in truth[11:13]:
        press(page, key)
    assert labels_in(sheet) == truth[:13] and ".png" not in page.content()

    page = label(release, folder)
    for key in truth[13:]:
        press(page, key)
    found = fedgauge.assess(release, folder, labels=sheet)
    assert labels_in(sheet) == truth
    assert making.pick(found.estimates, metric="accuracy").n_labelled == 30
    expect(page.locator("#evidence")).to_contain_text(f"30 answers: {HEADLINES[found.verdict]}")
    page.click("#reveal")
    predicted = fedgauge.predict(release, folder).set_index(drawn.name).predicted[drawn]
    wrong = (predicted.astype(str) != truth).sum()
    expect(page.locator("#mistakes")).to_contain_text(f"got wrong: {wrong} of 30")
    assert all(url.startswith("http://127.0.0.1:") for url in requests)


def test_a_typed_name_answers_nothing(label):
    page = label(EXPORT)
    expect(choice(page, "Yes")).to_be_enabled()
    page.keyboard.type("Johnny Young", delay=60)
    expect(page.locator("#title")).to_have_text("Case 1 of 100")
