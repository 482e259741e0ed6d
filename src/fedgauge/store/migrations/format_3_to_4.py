"""From format 3 (fedgauge 0.3) to format 4 (fedgauge 0.4).

To change what is stored, add one function here. It changes the plain data in place, before they
are validated; stored.py describes each kind. Older files pass through it too::

    @step.changes(StoredRelease)
    def _rename_gain(release: StoredRelease) -> None:
        if release.track == "ehr":
            release.source["importance"] = release.source.pop("gain")

List a new parameter in `new_defaults`.
"""

from fedgauge.store.migrations.step import Step

step = Step(format=4)
