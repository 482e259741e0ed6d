"""`kedro run`, unchanged but for ending on our message in place of a traceback."""

import copy

import click
from kedro.framework.cli import project

from fedgauge.cli.failure import plain_errors

assert project.run.callback is not None
run = copy.copy(project.run)
run.callback = plain_errors()(project.run.callback)

cli = click.Group("fedgauge", commands={"run": run})
