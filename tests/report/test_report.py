"""The report, in a real browser."""

import io

import pandas as pd
import pytest

import fedgauge
from fedgauge.report.wording import SHORT_VERDICTS
from tests import making

MARKUP, FORMULA = "<img src=x onerror=\"document.title='hacked'\">", "=cmd|' /C calc'!A0"


@pytest.fixture
def page(browser):
    return browser.new_page(offline=True)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Markup and formulas in a column's name, a category, ids and sites' names."""

    def renamed(rows):
        return rows.replace({"grade": {"severe": MARKUP}}).rename(columns={"age": f"{MARKUP} age"})

    folder = tmp_path_factory.mktemp("hostile")
    run = making.run_table(
        folder,
        renamed(making.patients()).replace(
            {"center": {"A": MARKUP, "D": FORMULA, "E": "../../up"}}
        ),
    )
    rows, labels = making.new_site()
    renamed(rows).assign(id=FORMULA + rows.id, label=labels).to_csv(folder / "new.csv", index=False)
    return making.release_of(run), folder / "new.csv"


@pytest.mark.slow
def test_the_page_is_complete_self_contained_and_prints(page, hostile, tmp_path):
    found = fedgauge.assess(
        *hostile, site=MARKUP, group_by="grade", report=tmp_path / "report.html"
    )
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    sections = page.eval_on_selector_all("section", "found => found.map(section => section.id)")
    assert sections[:5] == ["verdict", "scorecard", "against-minimum", "thousand", "purpose"]
    assert {"estimates", "thresholds", "data", "groups", "limits", "provenance"} < set(sections)
    assert "--" not in page.inner_text("body")
    assert found.reasons[0] in page.inner_text("#scorecard")
    assert sum(map(int, page.locator("#thousand li strong").all_inner_texts())) == 1000
    assert all(MARKUP in page.inner_text(part) for part in ("h1", "#data", "#groups"))
    assert (page.locator("img, script[src]").count(), len(requests)) == (0, 1)
    assert page.pdf().count(b"/Type /Page\n") in range(2, 6)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.slow
def test_the_slider_redraws_the_thousand_patients_and_the_page_reads_without_it(browser, tmp_path):
    report = tmp_path / "report.html"
    found = fedgauge.validate(making.scored(2000), threshold=0.3, report=report)
    assert report.stat().st_size < 2_000_000
    pages = [browser.new_page(java_script_enabled=enabled) for enabled in (True, False)]

    def counts(page):
        return [int(text) for text in page.locator("#thousand li strong").all_inner_texts()]

    for page in pages:
        page.goto(report.as_uri())
    assert counts(pages[0]) == counts(pages[1])
    assert not pages[1].locator("input[type=range]").is_visible()
    pages[0].locator("input[type=range]").press("Home")
    lowest = found.thresholds[0]
    caught = 1000 * lowest["flagged"] * lowest["ppv"]
    assert sum(counts(pages[0])) == 1000
    assert counts(pages[0])[0] == pytest.approx(caught, abs=1)
    assert counts(pages[0]) != counts(pages[1])


def test_every_verdict_of_both_tracks_renders(ehr_run, image_run, tmp_path):
    rows = making.new_site()[0]
    cases = [(ehr_run, data) for data in (rows, rows.head(1), rows.assign(age=None))]
    cases += [
        (image_run, making.write_pngs(tmp_path / str(n), making.digit_arrays()["images"][:n]))
        for n in (1, 50)
    ]
    for run, data in cases:
        found = fedgauge.assess(making.release_of(run), data, report=tmp_path / "report.html")
        html = (tmp_path / "report.html").read_text()
        assert f"Verdict: {SHORT_VERDICTS[found.verdict].lower()}" in html
        assert "nan" not in html.replace("provenance", "")


def test_formulas_stay_text_in_every_csv_and_the_sheet_comes_back(hostile):
    assert "<img" not in (hostile[0] / "MODEL_CARD.md").read_text()
    for name, *flags in (
        ("assess", f"--site={FORMULA}", "--format=csv"),
        ("predict",),
        ("sample",),
    ):
        table = pd.read_csv(
            io.StringIO(making.command(name, *hostile, "--id-column=id", *flags).stdout)
        )
        assert table.iloc[:, 0].str.startswith("'=").all()
    results = fedgauge.assess(
        *hostile, id_column="id", labels=table.assign(label=table.index % 2)
    ).estimates
    assert making.pick(results).n_labelled == 100
