"""A study's tables in a folder, with a file for each site."""

from collections.abc import Collection
from pathlib import Path

from fedgauge.errors import InputError, listing
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables import workbooks
from fedgauge.inputs.tables.formats import SUFFIXES, UNREAD
from fedgauge.inputs.tables.table import Table, read_table


def read_site_tables(
    path: Path,
    expected: Collection[str],
    text: Collection[str],
    encoding: str | None = None,
    sheet: str | None = None,
) -> tuple[dict[str, Table], Account]:
    """Read each table in a folder. `sources.load_table` describes the parameters.

    Returns
    -------
    sites : dict of str to Table
        By the file's name, without its suffixes.
    account : Account
        The folder's other contents.
    """
    sites: dict[str, Table] = {}
    others = []
    for file in sorted(path.iterdir()):
        if file.suffix.lower() not in SUFFIXES or file.name.startswith((".", "~$")):
            others.append(file)
            continue
        name = file.name
        while Path(name).suffix.lower() in SUFFIXES:
            name = Path(name).stem
        if name in sites:
            raise InputError(f'{path}: two files are named for site "{name}". Remove one.')
        sheet_of_file = sheet if file.suffix.lower() in workbooks.SUFFIXES else None
        sites[name] = read_table(file, expected, text, encoding, sheet_of_file)
    for file in others:
        if file.suffix.lower() in UNREAD and file.stem not in sites:
            raise InputError(
                f"{file}: may hold a site's patients, but {file.suffix} files are not read. Export "
                "it as CSV, or move it out of the folder."
            )
    if not sites:
        raise InputError(f"{path}: holds no table. Put a CSV file there for each site.")
    why = f"no table ({listing(file.name for file in others)})"
    return sites, left_out("other_files", others, "files", why)
