"""The rules that say which findings a run may have, which it must have, and its results."""

from collections import defaultdict
from typing import NamedTuple

from .clocks import EXECUTION
from .interpreter import interpret
from .races import find_races


class Finding(NamedTuple):
    """`object` is the storage, by whichever argument it was reached. `lines` are sorted."""

    kind: str
    severity: str
    object: str | None
    lines: tuple
    # Set if the finding lists the lines of all the races on its object that have this cause.
    cause: str = ""


class Bug(NamedTuple):
    """A report may have any of these findings. If the bug is certain, it must have one."""

    findings: frozenset
    is_certain: bool = True


class Verdict:
    def __init__(self, kernel):
        self.kernel, self.trace = kernel, interpret(kernel)
        self.races = find_races(kernel, self.trace)
        self.races_of = defaultdict(list)
        for race in self.races:
            self.races_of[race.first].append(race)
            self.races_of[race.second].append(race)
        # Even a later read of these bytes depends on the order of the writes.
        self.contested = {
            (race.storage, address)
            for race in self.races
            if race.first.writes and race.second.writes and not race.stores_equal_values
            for address in race.bytes
        }
        self.results, self.known_bugs = self.determined_bytes(), {}

    def bugs(self, shows):
        """`shows(kind, object)` is false for the findings that the user has left out."""
        if shows not in self.known_bugs:
            bugs = {*self.faults(shows), *self.data_races(shows), *self.undefined_uses(shows)}
            self.known_bugs[shows] = {
                bug for bug in bugs if all(shows(it.kind, it.object) for it in bug.findings)
            }
        return self.known_bugs[shows]

    def is_determined(self, value):
        """Whether a value is the same in whatever order the work-items run."""
        addresses = ((read.storage, address) for read in value.reads for address in read.bytes)
        is_racy = any(read in self.races_of for read in value.reads)
        is_racy |= not self.contested.isdisjoint(addresses)
        return not (is_racy or value.undefined or value.is_arbitrary)

    def determined_bytes(self):
        """Maps each buffer and image to the final bytes that every run must leave in it."""
        results = {}
        for storage in {view.storage for view in self.kernel.parameters}:
            written = self.trace.memory[storage].items()
            results[storage] = dict(enumerate(storage.initial)) | {
                address: byte.number if self.is_determined(byte) else None
                for address, byte in written
            }
        for race in self.races:
            if race.first.writes and race.second.writes and not self.is_excused(race):
                results.get(race.storage, {}).update(dict.fromkeys(race.bytes))
        return results

    def is_excused(self, race):
        return race.stores_equal_values and self.has_known_values(race)

    def has_known_values(self, race):
        return all(self.is_determined(access.stored) for access in race[:2])

    def faults(self, shows):
        for kind, name, line, control in self.trace.faults:
            if not is_made_up(control, shows):
                severity = "warning" if kind == "numeric" else "error"
                yield Bug(frozenset([Finding(kind, severity, name, (line,))]))

    def data_races(self, shows):
        """One race may stand for others on its bytes, but never a warning for an error."""
        races = [it for it in self.races if not follows_bad_read(it, shows)]
        on_byte, in_lockstep, across, fenced = (defaultdict(set) for _ in range(4))
        for race in races:
            for address in race.bytes:
                on_byte[race.storage, address].add(race_finding(race))
            if race.severity == "error" and self.is_in_sub_group(race):
                in_lockstep[race.storage] |= listed_findings(race, "error", "lock step")
            if race.severity == "error" and self.crosses_barrier(race):
                across[race.storage] |= listed_findings(race, "error", "a barrier")
            if self.may_be_forgiven(race):
                across[race.storage] |= listed_findings(race, "warning", "a barrier")
            if race.severity == "warning":
                fenced[race.storage] |= listed_findings(race, "warning", "a fence")
        # Equal stores are no bug, but they may be the pair that is named for another race.
        for race in (race for race in races if not self.is_excused(race)):
            addresses = {*race.first.bytes, *race.second.bytes}
            nearby = set().union(*(on_byte[race.storage, address] for address in addresses))
            # Which races of a sub-group lock step orders is left to the model in `lockstep`.
            if race.severity == "warning" or self.is_in_sub_group(race):
                nearby |= in_lockstep[race.storage]
            if race.severity == "warning" or self.is_in_group(race):
                nearby |= across[race.storage]
            if race.severity == "warning":
                nearby |= fenced[race.storage]
            mildest = "warning" if self.may_be_forgiven(race) else race.severity
            findings = frozenset(it for it in nearby if it.severity in ("error", mildest))
            may_be_equal = race.is_between_stores and not self.has_known_values(race)
            has_diverged = race.first.after_divergence or race.second.after_divergence
            may_be_hidden = has_diverged and shows("barrier-divergence", None)
            yield Bug(findings, is_certain=not (may_be_equal or may_be_hidden))

    def is_in_sub_group(self, race):
        return self.kernel.share(["sub_group"], race.first.item, race.second.item)

    def is_in_group(self, race):
        return self.kernel.share(["work_group"], race.first.item, race.second.item)

    def crosses_barrier(self, race):
        orders = (race[:2], race[1::-1])
        is_before = self.trace.clocks.is_before
        return self.is_in_group(race) and any(is_before(EXECUTION, *it) for it in orders)

    def may_be_forgiven(self, race):
        """A load before a barrier and a store after it, which is a warning if the value is used."""
        load, store = sorted(race[:2], key=lambda access: access.writes)
        return (
            race.storage.memory == "global"
            and not (load.writes or load.scope or store.scope)
            and self.is_in_group(race)
            and self.trace.clocks.is_before(EXECUTION, load, store)
        )

    def undefined_uses(self, shows):
        for line, value in self.trace.uses:
            undefined = [it for it in value.undefined if not self.is_due_to_race(*it, shows)]
            # A copy in a buffer may be named in place of the origin.
            copies = {read.storage for read in value.reads if read.storage.memory == "global"}
            if undefined:
                origins = {read.storage for read, _ in undefined} | copies
                is_certain = not all(self.may_be_written_first(*it) for it in undefined)
                yield Bug(undefined_findings(origins, line), is_certain)
            for read, _ in value.undefined:
                # A warning explains no undefined value.
                if any(map(self.may_be_forgiven, self.races_of.get(read, []))):
                    yield Bug(undefined_findings({read.storage} | copies, line), is_certain=False)
            for read in value.reads & self.races_of.keys():
                # In another order, this read would have come before the write that it races with.
                unset = [address for address in read.bytes if address >= len(read.storage.initial)]
                if not all(self.is_due_to_race(read, address, shows) for address in unset):
                    yield Bug(undefined_findings([read.storage], line), is_certain=False)

    def racing_writes(self, read, address):
        for race in self.races_of.get(read, []):
            if address in race.bytes:
                yield race, race.second if race.first == read else race.first

    def is_due_to_race(self, read, address, shows):
        """A suppressed race still explains its read, so this asks about no object by name."""
        return shows("data-race", "") and any(
            race.severity == "error" for race, _ in self.racing_writes(read, address)
        )

    def may_be_written_first(self, read, address):
        return any(
            not write.stored.undefined and not self.trace.clocks.is_before(EXECUTION, read, write)
            for _, write in self.racing_writes(read, address)
        )


def is_made_up(reads, shows):
    """Whether a reported bad read is among these, so that what they lead to is no further bug."""
    return any(read.is_outside and shows("out-of-bounds", read.storage.name) for read in reads)


def follows_bad_read(race, shows):
    return is_made_up(race.first.control | race.second.control, shows)


def race_finding(race):
    lines = tuple(sorted({race.first.line, race.second.line}))
    return Finding("data-race", race.severity, race.storage.name, lines)


def listed_findings(race, severity, cause):
    """One for each line, since the finding lists several races' lines."""
    return {Finding("data-race", severity, race.storage.name, (it.line,), cause) for it in race[:2]}


def undefined_findings(origins, line):
    return frozenset(Finding("uninitialized", "error", it.name, (line,)) for it in origins)
