from itertools import combinations

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from fedgauge.report import ehr_figures, image_figures


@pytest.mark.slow
def test_no_two_labels_collide(ehr_run, image_run, monkeypatch):
    drawn, draw = {}, Text.draw

    def watch(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[text] = text.get_window_extent(renderer).frozen()

    monkeypatch.setattr(Text, "draw", watch)
    for module, run in ((ehr_figures, ehr_run), (image_figures, image_run)):
        for name, figure in module.figures(run, run.estimates()).items():
            drawn.clear()
            FigureCanvasAgg(figure).draw()
            pairs = combinations(drawn, 2)
            assert drawn and not [(a, b) for a, b in pairs if drawn[a].overlaps(drawn[b])], name
