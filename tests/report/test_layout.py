"""Every kind of report fits a phone, a desktop and A4, in a real browser."""

from pathlib import Path

import pytest

import fedgauge
from tests.report import kinds

FAULTS = Path(__file__).with_name("layout.js").read_text("utf-8")
A4_WIDTH, A4_HEIGHT = 673, 1016  # pixels within the margins
SIZES = [("screen", 375), ("screen", 1280), ("print", A4_WIDTH)]
ALWAYS_TRIED = ("groups", "rare", "five_classes", "competing_risks", "timeline", "network")


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page(offline=True)


def faults_of(page, html):
    page.set_content(html)
    found = []
    for media, width in SIZES:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        found += [f"{width}: {fault}" for fault in page.evaluate(FAULTS)]
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    [k if k in ALWAYS_TRIED else pytest.param(k, marks=pytest.mark.long) for k in kinds.KINDS],
)
def test_nothing_is_cut_off_or_small(page, score_release, kind):
    assert not faults_of(page, kinds.KINDS[kind](score_release)._page())
    for failure in page.locator("#scorecard .failed").all():
        box = failure.bounding_box()
        assert box["y"] + box["height"] < A4_HEIGHT


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 7])
def test_an_estimate_fits(page, tmp_path, n_classes):
    assert not faults_of(page, kinds.estimated(tmp_path, n_classes))
    assert page.locator("#class-mix").count()


@pytest.mark.slow
def test_the_check_finds_scaled_text_and_a_wide_table(page):
    chart = '<svg viewBox="0 0 700 50" width="100%"><text y="20" font-size="13">AUC</text></svg>'
    table = '<section style="overflow: auto"><table width="500"><td>A<td>Verdict</table></section>'
    assert {"375: small: AUC", "375: too wide: #"} <= set(faults_of(page, chart + table))


@pytest.mark.long
def test_140_findings_make_a_small_file_that_names_each(page):
    found = fedgauge.validate(kinds.findings(140))
    html = found._page()
    assert len(html.encode()) < 1_000_000
    assert not faults_of(page, html)
    assert set(page.locator("#each tbody th").all_inner_texts()) == set(found.verdicts)
    assert "unsuitable" in page.locator("h1.part").first.inner_text()
