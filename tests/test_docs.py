"""The docs say what the product does: generated parts are current, and the tutorials work."""

import re

import pytest

from tools import generated_docs, tutorials


def test_the_generated_parts_are_current():
    pages = {path: path.read_text("utf-8") for path in generated_docs.DOCS.rglob("*.md")}
    stale = [path.name for path, text in pages.items() if generated_docs.filled(text) != text]
    assert stale == [], "Run python -m tools.generated_docs"


@pytest.mark.parametrize(
    ("abbreviation", "words"),
    [
        ("AUC", "area under the (ROC|receiver)"),
        ("PPV", "positive (and negative )?predictive value"),
        ("NPV", "negative predictive value"),
        ("OFA", "Out-of-Federation Applicability"),
    ],
)
def test_each_page_spells_a_term_out_by_the_line_that_first_uses_it(abbreviation, words):
    unexplained = []
    for path in [generated_docs.ROOT / "README.md", *generated_docs.DOCS.rglob("*.md")]:
        start = re.match(rf"(?s:.*?)\b{abbreviation}\b.*", path.read_text("utf-8"))
        if start and not re.search(words, start[0], re.IGNORECASE):
            unexplained.append(path.name)
    assert unexplained == []


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    """The tutorials share it, so that what one leaves behind must not stop the next."""
    return tmp_path_factory.mktemp("tutorials")


@pytest.mark.slow
@pytest.mark.parametrize("path", tutorials.TUTORIALS, ids=lambda path: path.stem)
@pytest.mark.long
def test_a_tutorial_gives_the_verdicts_that_it_shows(path, readers_folder):
    """Figures may differ in their last digit on another processor, so they are not compared."""
    written = path.read_text("utf-8")
    shown, found = (
        re.findall(r"^Verdict: \w+|^- Alert in \S+", text, re.MULTILINE)
        for text in (written, tutorials.followed(written, readers_folder))
    )
    assert shown and set(found) == set(shown)


def test_the_readmes_python_runs(tmp_path, monkeypatch):
    readme = (generated_docs.ROOT / "README.md").read_text("utf-8")
    script = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    steps = f"```console\n$ fedgauge example example\n$ cd example\n```\n```python\n{script}```"
    tutorials.followed(steps, tmp_path)
    assert "Verdict" in (tmp_path / "example/report.html").read_text("utf-8")
