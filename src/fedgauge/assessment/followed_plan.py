"""The plan that an assessment followed, with the defaults that decided it written out."""

from collections.abc import Sequence

from fedgauge.assessment.task import Task
from fedgauge.plans.writing import stated_options
from fedgauge.records import Json


def followed_plan(tasks: Sequence[Task]) -> Json:
    """The options of these models or findings. Given as a plan, they lead to the same result."""
    plan = tasks[0].plan
    options = stated_options(plan)
    if tasks[0].cases.patient_column:
        options = {"id_column": tasks[0].cases.patient_column} | options
    minimums = {
        task.name: {name: wanted.stored() for name, wanted in task.minimums.items()}
        for task in tasks
    }
    options["minimum"] = minimums[tasks[0].name]
    if any(of_task != options["minimum"] for of_task in minimums.values()):
        options["minimum"] = {
            f"{owner}:{metric}": value
            for owner, of_task in minimums.items()
            for metric, value in of_task.items()
        }
    return options | {"confidence": plan.confidence}
