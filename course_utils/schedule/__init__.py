"""How long a run will be, and whether its updates are what they should be."""

from course_utils.schedule.accumulation import (
    AccumulationCheck,
    check_accumulation,
    repair_accumulation,
)
from course_utils.schedule.budgets import (
    equivalent_settings,
    packed_rows_per_update,
    settings_for_budget,
    split_update,
)
from course_utils.schedule.events import Events
from course_utils.schedule.memory import try_longest_batch
from course_utils.schedule.plans import RunPlan, plan_run
from course_utils.schedule.precision import share_rounded_away

__all__ = [
    "AccumulationCheck",
    "Events",
    "RunPlan",
    "check_accumulation",
    "equivalent_settings",
    "packed_rows_per_update",
    "plan_run",
    "repair_accumulation",
    "settings_for_budget",
    "share_rounded_away",
    "split_update",
    "try_longest_batch",
]
