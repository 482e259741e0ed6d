"""The parts of Flower's Grid interface that the local and the deployed runtime share."""

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid

from fedgauge.federation.runtime import flower_internals as flower


def set_task_identity(task_id: int, run_id: int, node_id: int) -> None:
    """Set the sender that Flower writes into every new message in this process."""
    flower.TaskIdentity.task_id = task_id
    flower.TaskIdentity.run_id = run_id
    flower.TaskIdentity.node_id = node_id


class BaseGrid(Grid):
    """A Grid that leaves only the sending and receiving of messages to its subclass."""

    _run: flower.Run

    def set_run(self, run: flower.Run) -> None:
        self._run = run

    @property
    def run(self) -> flower.Run:
        return self._run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)
