"""The tasks: what a trial is, how the task answers a choice, and the summary scores.

Examples:
    >>> rj.agent("orl", trials=150).task == rj.tasks.Igt(trials=150)
    True
"""

from riskjax.tasks.bart import Bart
from riskjax.tasks.battery import Battery
from riskjax.tasks.igt import Igt
from riskjax.tasks.play_pass import PlayPass
from riskjax.tasks.task import Task
from riskjax.tasks.three_bag import ThreeBag

TASKS: dict[str, type[Task]] = {task.name: task for task in (Igt, PlayPass, Bart, ThreeBag)}

__all__ = ["TASKS", "Bart", "Battery", "Igt", "PlayPass", "Task", "ThreeBag"]
