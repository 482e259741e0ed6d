"""The Flower app bundle (FAB) of fedgauge's runs. It names the installed apps, and holds no code.

The bundle is identical on every machine, so a site can recognise fedgauge's runs by its hash.
"""

import hashlib
import io
import zipfile

from fedgauge.version import __version__

_PROJECT = f"""\
[project]
name = "fedgauge-apps"
version = "{__version__}"

[tool.flwr.app]
publisher = "fedgauge"

[tool.flwr.app.components]
serverapp = "fedgauge.federation.server_app:app"
clientapp = "fedgauge.federation.client_app:app"
"""


def _zipped() -> bytes:
    entry = zipfile.ZipInfo("pyproject.toml")
    entry.create_system = 0  # the default depends on the operating system
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(entry, _PROJECT)
    return archive.getvalue()


BUNDLE = _zipped()
BUNDLE_HASH = hashlib.sha256(BUNDLE).hexdigest()
