"""The columns of an audit sheet that keep the labels as they were before the model's were shown."""

from fedgauge.inputs.account import Account, reinterpreted
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.inputs.tables.table import Table


def blind_column(label_column: str) -> str:
    """The name of the column that keeps the blind answers of a column of labels."""
    return f"blind_{label_column}"


def is_changed(blind: str, label: str) -> bool:
    """Whether a label differs from its blind answer, which is empty until the model's is shown."""
    return bool(blind) and cell_key(blind) != cell_key(label)


def changes_after_seeing(sheet: Table, label_column: str) -> Account:
    """A caution if any label in this column was changed by someone who had seen the model's."""
    blind = blind_column(label_column)
    if not sheet.find(blind):
        return ()
    count = sum(map(is_changed, sheet.text(blind), sheet.text(label_column)))
    text = (
        f"Labels that were changed after the model's answers had been shown: {count:,}. This can "
        f'flatter the model. The sheet\'s column "{blind}" holds the earlier answers.'
    )
    return reinterpreted("labels_not_blind", text, count, [label_column], "caution")
