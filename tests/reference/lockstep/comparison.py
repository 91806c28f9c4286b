"""Lists how a run of many kernels under clscope differs from the model."""

import json
import struct
import sys
from collections import defaultdict

from ..comparison import HOST
from .printer import source
from .verdict import ORDERED, UNORDERED


class Program:
    """The files of a program that launches each kernel once, and the command that runs it."""

    def __init__(self, folder, verdicts):
        self.verdicts, self.lines_before, text = verdicts, {}, ""
        for verdict in verdicts:
            self.lines_before[verdict] = text.count("\n")
            text += source(verdict.kernel)
        files = [folder / name for name in ("kernels.cl", "launches.json", "results.json")]
        files[0].write_text(text)
        files[1].write_text(json.dumps([launch(verdict.kernel) for verdict in verdicts]))
        self.results, self.command = files[2], [sys.executable, HOST, *files]

    def differences(self, findings=None, is_excused=False):
        """Describes each kernel whose results were wrong, or whose findings if those are given."""
        results = json.loads(self.results.read_text())
        self.results.unlink()
        for verdict in self.verdicts:
            name = verdict.kernel.name
            differences = list(wrong_results(verdict, results[name]))
            if findings is not None:
                own = [finding for finding in findings if finding["kernel"] == name]
                differences += wrong_findings(verdict, own, self.lines_before[verdict], is_excused)
            if differences:
                yield describe(verdict.kernel, differences)


def launch(kernel):
    contents = {"data": kernel.initial_data, "out": [0] * kernel.items}
    storages = {
        name: {
            "memory": "global",
            "size": 4 * len(it),
            "initial": struct.pack(f"{len(it)}I", *it).hex(),
        }
        for name, it in contents.items()
    }
    sizes = {"items": kernel.items, "group_size": kernel.group_size}
    return {
        "name": kernel.name,
        **sizes,
        "storages": storages,
        "arguments": [(it, 0) for it in contents],
    }


def wrong_results(verdict, results):
    for array, expected in verdict.results.items():
        actual = struct.unpack(f"{len(expected)}I", bytes.fromhex(results[array]))
        wrong = [at for at, value in enumerate(expected) if value not in (None, actual[at])]
        for at in wrong[:1]:
            yield f"wrong result: {array}[{at}] is {actual[at]}, not {expected[at]}"


def wrong_findings(verdict, findings, lines_before, is_excused):
    plain, in_lockstep = defaultdict(set), defaultdict(list)
    for finding in findings:
        sites = (site for site in finding["sites"] if site["work_item"])
        lines = tuple(sorted({site["line"] - lines_before for site in sites}))
        if (finding["kind"], finding["severity"]) != ("data-race", "error"):
            yield f"false alarm: {finding['message']} at {lines}"
        elif "lock step" in finding["message"]:
            in_lockstep[finding["object"]].append(lines)
        else:
            plain[finding["object"]].add(lines)
    for array in {*plain, *in_lockstep, *(race.address[0] for race in verdict.races)}:
        races = [race for race in verdict.races if race.address[0] == array]
        yield from wrong_plain_races(array, races, plain[array])
        yield from wrong_lockstep_races(array, races, in_lockstep[array], is_excused)


def wrong_plain_races(array, races, reported):
    """One unordered race may stand for the others on its element."""
    possible = defaultdict(set)
    for race in (race for race in races if race.order != ORDERED):
        possible[race.address].add(race.lines)
    for lines in reported.difference(*possible.values()):
        yield f"false alarm: an unordered race on {array} at {lines}"
    certain = [race for race in races if race.order == UNORDERED and race.is_certain]
    for lines in {race.lines for race in certain if not possible[race.address] & reported}:
        yield f"missed: an unordered race on {array} at {lines}"


def wrong_lockstep_races(array, races, reported, is_excused):
    possible = {line for race in races if race.order != UNORDERED for line in race.lines}
    if len(reported) > (0 if is_excused else 1) or not all(map(possible.issuperset, reported)):
        yield f"false alarm: races on {array} that lock step orders, at {reported}"
    is_due = any(race.is_certain for race in races) and all(it.order == ORDERED for it in races)
    if is_due and not is_excused and not reported:
        yield f"missed: a race on {array} that lock step orders"


def describe(kernel, differences):
    numbered = [f"{at:3} {line}" for at, line in enumerate(source(kernel).splitlines(), 1)]
    title = f"{kernel.name}, as {kernel.groups} groups of {kernel.group_size}"
    return "\n".join([title, *sorted(differences), *numbered, ""])
