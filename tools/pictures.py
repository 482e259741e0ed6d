"""Take the manual's pictures of reports again: `python -m tools.pictures`. It needs chromium.

The picture of a timeline is taken only if `FEDGAUGE_DATA` names the folder of public data.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from tools.tutorials import followed

_DOCS = Path(__file__).parents[1] / "docs"
_WIDTH = 780
_FIRST_PAGE = "h1, h1 + p, #verdict, #scorecard, #against-minimum, #thousand"

# Each picture's tutorial, the report that this writes, and the parts of it that are shown.
_OF_TUTORIALS = {
    "report": ("assess", "report.html", _FIRST_PAGE),
    "thresholds": ("validate", "report.html", "#thousand, #thresholds"),
    "early_warning": ("early-warning", "report.html", "#thousand, #run-up"),
    "forest": ("network", "network.html", "section:has(.forest[aria-label$=AUC])"),
}


def take(page: Page, report: Path, parts: str, name: str) -> None:
    """Save a picture of the `parts` of a report, which a CSS selector names."""
    page.goto(report.as_uri())
    hidden = f"body > :not({parts}), #timeline > :nth-child(n + 3) {{ display: none }}"
    page.add_style_tag(content=f"{hidden} body {{ margin: 0; padding-block: 12px }}")
    picture = Image.open(io.BytesIO(page.locator("body").screenshot())).convert("RGB")
    picture.quantize(method=Image.Quantize.FASTOCTREE).save(_DOCS / "img" / f"{name}.png")


def main() -> None:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as work:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": _WIDTH, "height": 800})
        for name, (tutorial, report, parts) in _OF_TUTORIALS.items():
            folder = Path(work, name).resolve()
            folder.mkdir()
            text = (_DOCS / "tutorials" / f"{tutorial}.md").read_text("utf-8")
            followed(text[: text.index(f"img/{name}.png")], folder)
            take(page, next(folder.rglob(report)), parts, name)
        if os.environ.get("FEDGAUGE_DATA"):
            history = Path(work, "history.html")
            command = [sys.executable, "-m", "benchmarks.maternal", history]
            subprocess.run(command, check=True, capture_output=True)
            take(page, history, "h1, h1 + p, #alerts, #timeline", "history")


if __name__ == "__main__":
    main()
