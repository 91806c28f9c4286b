"""Runs the work-items of a launch in turn, each until it has to wait."""

from collections import defaultdict

from .clocks import Clocks
from .language import Barrier
from .printer import line_numbers
from .trace import NOTHING, Fault, Trace
from .work_item import WorkItem


def interpret(kernel):
    trace, lines = Trace(Clocks(kernel)), line_numbers(kernel)
    items = [WorkItem(kernel, lines, trace, item) for item in range(kernel.items)]
    runs = {item: item.run(kernel.body) for item in items}
    # The statement at which each unfinished work-item waits.
    waiting = dict.fromkeys(items)
    while waiting:
        before = dict(waiting), len(trace.accesses)
        for item in [item for item, at in waiting.items() if not isinstance(at, Barrier)]:
            waiting[item] = next(runs[item], None)
            if waiting[item] is None:
                del waiting[item]
        has_met = meet_at_barriers(kernel, trace, items, waiting)
        assert has_met or before != (waiting, len(trace.accesses)), f"{kernel.name} never ends"
    return trace


def meet_at_barriers(kernel, trace, items, waiting):
    """Lets work-items pass each barrier for which no other is still to come."""
    meetings, has_met = defaultdict(list), False
    for item, at in waiting.items():
        if isinstance(at, Barrier):
            meetings[at, kernel.instance(at.members, item.item)].append(item)
    for (barrier, instance), arrived in meetings.items():
        start = instance[0] * kernel.group_size
        group = items[start : start + kernel.group_size]
        members = [it for it in group if kernel.instance(barrier.members, it.item) == instance]
        if any(it in waiting and waiting[it] is not barrier for it in members):
            continue
        if len(arrived) < len(members):
            control = NOTHING.union(*(it.barrier_control for it in members))
            trace.faults.add(Fault("barrier-divergence", None, arrived[0].line, control))
            for item in group:
                item.has_diverged = True
        trace.clocks.barrier(barrier, [it.item for it in arrived])
        waiting |= dict.fromkeys(arrived)
        has_met = True
    return has_met
