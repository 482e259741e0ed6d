"""The commands of a deployment. Each imports its libraries when it runs, so --help is quick."""

from fedgauge.cli.deployment import coordinator, credentials, site

COMMANDS = (
    site.site,
    coordinator.superlink,
    coordinator.register,
    coordinator.sites,
    coordinator.unregister,
    credentials.certificates,
    credentials.keygen,
)
