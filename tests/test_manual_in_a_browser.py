"""The built manual, opened from its folder as a hospital without a web server would."""

import subprocess
import sys

import pytest

from tools.generated_docs import ROOT

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return folder


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What leaves a hospital", "privacy.html#what-leaves-a-hospital"),
        ("what does collect_labels mean", "assess.html#collect_labels"),
    ],
)
def test_search_puts_the_answer_among_the_first_three(browser, site, question, answer):
    page = browser.new_page()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((site / "index.html").as_uri())
    page.click(".md-search__input")
    page.wait_for_selector(".md-search-result__meta:has-text('Type to start')")
    page.keyboard.insert_text(question)
    page.keyboard.press("End")
    page.wait_for_selector(".md-search-result__link")
    links = page.eval_on_selector_all(".md-search-result__link", "links => links.map(a => a.href)")
    found = [link.partition("?")[0] + "#" + link.partition("#")[2] for link in links[:3]]
    assert any(answer in link for link in found), found
    assert all(address.startswith("file:") for address in asked)


def test_copy_gives_only_the_commands_and_output_does_not_wrap(browser, site):
    page = browser.new_page()
    page.goto((site / "tutorials/release.html").as_uri())
    block = page.locator("code[data-copy*='fedgauge release']")
    copied = block.get_attribute("data-copy")
    assert copied.startswith("fedgauge release") and copied.endswith("--simulated")
    assert block.evaluate("code => getComputedStyle(code).whiteSpace") == "pre"
