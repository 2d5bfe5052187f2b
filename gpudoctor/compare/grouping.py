"""Group the like machines, name the odd ones, and give the verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gpudoctor import __version__
from gpudoctor.compare.differences import FINDING, REPORT, VERDICT, WARNING, differences_of, usual_values
from gpudoctor.compare.fields import meaning
from gpudoctor.compare.hardware import kinds_of
from gpudoctor.compare.profiles import Entry, Profile
from gpudoctor.compare.speeds import with_slow_ones_marked
from gpudoctor.compare.summary import summary_of_many, summary_of_two
from gpudoctor.compare.traits import NOT_INSTALLED, UNSET
from gpudoctor.model.comparison import CheckStatus, Comparison, Difference, Group, Machine, Outlier
from gpudoctor.model.report import Verdict


@dataclass(frozen=True)
class Placing:
    group: str
    differences: list[Difference]


def compare_many(entries: Sequence[Entry], *, redacted: bool) -> Comparison:
    """Each machine against what is usual for its kind of hardware."""
    entries = with_slow_ones_marked(entries)
    kinds = _by_kind(entries)
    placings: dict[Profile, Placing] = {}
    groups = []
    for name, profiles in kinds.items():
        usual, size = usual_values(profiles), profiles.total()
        faults: Counter[object] = Counter()
        for profile, number in profiles.items():
            faults.update(dict.fromkeys(profile.faults, number))
        all_in_doubt = size > 1 and all(profile.verdict == "unknown" for profile in profiles)
        for profile in profiles:
            # An error makes a machine odd unless its whole group has it; a warning, unless most of it does.
            common = [it for it in profile.faults if (faults[it] == size > 1 if it.is_error else faults[it] > size / 2)]
            doubts = [] if all_in_doubt else _doubts(profile)
            placings[profile] = Placing(name, differences_of(profile, usual, common) + doubts)
        first = next(iter(profiles))
        shared = [it.title for it in first.faults if it.is_error and faults[it] == size > 1]
        groups.append(_group(name, profiles, placings, usual, [first.summary] if all_in_doubt else shared))
    outliers = _outliers(entries, placings)
    return _document(entries, placings, groups, summary_of_many(entries, groups, outliers), outliers, redacted)


def compare_two(entries: Sequence[Entry], *, redacted: bool) -> Comparison:
    """The second of the two that have a profile against the first, unless the first is the one that fails."""
    entries = with_slow_ones_marked(entries)
    pair = [(entry.name, entry.profile) for entry in entries if entry.profile]
    (baseline, good), (other, bad) = sorted(pair, key=lambda it: _wellness(it[1]))
    usual = {field: value for field in good.values | bad.values if (value := good.value(field)) is not None}
    found = differences_of(bad, usual, good.faults) + (_doubts(bad) if good.verdict == "ok" else [])
    found += [
        Difference(field=FINDING, value="absent", usual=it.rule, text=f"does not have this error: {it.title}")
        for it in good.faults
        if it.is_error and it not in bad.faults
    ]
    shared = [it.title for it in good.faults if it.is_error and it in bad.faults]
    shared += [good.summary] if good.verdict == "unknown" else []
    kinds = _by_kind(entries)
    placings = {it: Placing(name, [] if it == good else found) for name, profiles in kinds.items() for it in profiles}
    groups = [
        _group(name, profiles, placings, (good if good in profiles else bad).values, shared if good in profiles else [])
        for name, profiles in kinds.items()
    ]
    summary = summary_of_two(entries, baseline, other, found, shared)
    document = _document(entries, placings, groups, summary, _outliers(entries, placings), redacted)
    return document.model_copy(update={"baseline": baseline})


def _wellness(profile: Profile) -> tuple[int, bool]:
    """The best first."""
    is_degraded = any(fault.cause == "gpu-degraded" for fault in profile.faults)
    return ("ok", "unknown", "problem").index(profile.verdict), is_degraded


def _by_kind(entries: Sequence[Entry]) -> dict[str, Counter[Profile]]:
    """The largest first."""
    profiles = [entry.profile for entry in entries if entry.profile]
    names = kinds_of(Counter(profile.hardware for profile in profiles))
    kinds: dict[str, Counter[Profile]] = {}
    for profile, number in Counter(profiles).items():
        kinds.setdefault(names[profile.hardware], Counter())[profile] = number
    return dict(sorted(kinds.items(), key=lambda item: -item[1].total()))


def _doubts(profile: Profile) -> list[Difference]:
    text = f"is in doubt: {profile.summary.removeprefix('Could not tell. ').removesuffix('.')}"
    return [Difference(field=VERDICT, value="unknown", text=text)] if profile.verdict == "unknown" else []


def _group(
    name: str, profiles: Counter[Profile], placings: dict[Profile, Placing], usual: dict[str, str], shared: list[str]
) -> Group:
    alike = sum(number for profile, number in profiles.items() if not placings[profile].differences)
    ranked = sorted(usual.items(), key=lambda item: (meaning(item[0]).rank, item[0]))
    present = {field: value for field, value in ranked if value not in (UNSET, NOT_INSTALLED)}
    return Group(name=name, size=profiles.total(), alike=alike, usual=present, findings=shared)


def _outliers(entries: Sequence[Entry], placings: dict[Profile, Placing]) -> list[Outlier]:
    outliers = []
    for entry in entries:
        missing = [] if entry.excused else [Difference(field=REPORT, value="missing", text=entry.remark)]
        if differences := placings[entry.profile].differences if entry.profile else missing:
            outliers.append(Outlier(name=entry.name, differences=differences))
    return sorted(outliers, key=_gravity)


def _gravity(outlier: Outlier) -> int:
    """0: it has an error; 1: it differs; 2: too little is known of it."""
    fields = {difference.field for difference in outlier.differences}
    return 0 if FINDING in fields else 1 if fields - {VERDICT, REPORT} else 2


def _machine(entry: Entry, placings: dict[Profile, Placing]) -> Machine:
    if not entry.profile:
        verdict: Verdict = "ok" if entry.excused else "unknown"
        return Machine(name=entry.name, group=None, verdict=verdict, summary=entry.remark, checks={})
    profile, placing = entry.profile, placings[entry.profile]
    changed = {meaning(it.field).area for it in placing.differences if it.field not in (FINDING, WARNING, VERDICT)}
    checks: dict[str, CheckStatus] = {
        area: "differs" if area in changed and status != "problem" else status for area, status in profile.checks
    }
    return Machine(
        name=entry.name, group=placing.group, verdict=profile.verdict, summary=profile.summary, checks=checks
    )


def _document(
    entries: Sequence[Entry],
    placings: dict[Profile, Placing],
    groups: list[Group],
    summary: str,
    outliers: list[Outlier],
    redacted: bool,
) -> Comparison:
    machines = [_machine(entry, placings) for entry in entries]
    verdicts = {machine.verdict for machine in machines}
    is_problem = "problem" in verdicts or any(_gravity(outlier) < 2 for outlier in outliers)
    return Comparison(
        tool_version=__version__,
        verdict="problem" if is_problem else "unknown" if "unknown" in verdicts or not groups else "ok",
        summary=summary,
        groups=groups,
        outliers=outliers,
        machines=machines,
        reservations=[
            f"{it.name}: {it.profile.reservations[0]}" for it in entries if it.profile and it.profile.reservations
        ],
        redacted=redacted,
    )
