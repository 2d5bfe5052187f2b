"""Merge the matches of one fault, nest symptoms under their cause, and put the best first. Nothing is dropped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import get_args

from gpudoctor.diagnose.matching import Hit, Match
from gpudoctor.diagnose.wording import title_of
from gpudoctor.model.report import CAUSES, Severity

_SEVERITIES = get_args(Severity)
_CERTAINTY = {"reproduced": 0, "observed": 0, "likely": 1, "possible": 2}
_LAYERS = ("hardware-fault", *CAUSES)  # from the card upwards: a lower layer is mended first
# Two findings of these causes can be separate faults; two of any other are one fault seen twice.
_MANIFOLD = {
    *("framework-bug", "package-conflict", "library-conflict", "extension-mismatch"),
    *("hardware-fault", "gpu-degraded"),
}


@dataclass(eq=False)
class Fault:
    """One rule's matches on all the subjects for which it reads the same."""

    matches: list[Match]
    parent: "Fault | None" = None
    symptoms: "list[Fault]" = field(default_factory=list)

    @property
    def best(self) -> Match:
        return self.matches[0]

    @property
    def hits(self) -> list[Hit]:
        return [hit for match in self.matches for hit in match.hits]

    def lineage(self) -> Iterator["Fault"]:
        yield self
        if self.parent:
            yield from self.parent.lineage()


def arrange(matches: Iterable[Match]) -> list[Fault]:
    """The root causes, best first, each holding its symptoms."""
    faults = _merge(_ranked(list(matches)))
    for fault in faults:
        fault.parent = next((other for other in faults if _explains(other, fault, faults)), None)
    for fault in faults:
        if fault.parent:
            fault.parent.symptoms.append(fault)
    return [fault for fault in faults if not fault.parent]


def _ranked(matches: list[Match]) -> list[Match]:
    # In a log the first cause beats the last. Of one cause's findings, the most particular speaks for them all.
    sure: dict[tuple[str, str], list[Hit]] = {}
    for match in (it for it in matches if it.confidence != "possible"):
        sure.setdefault((match.rule.cause, match.severity), []).extend(match.hits)
    firsts = {key: _firsts(hits) for key, hits in sure.items()}
    # Events of different files may have no order, so each cause is placed by how many others are known to precede it.
    lateness = {
        key: sum(_all_follow(own, others) for other, others in firsts.items() if own and other[1] == key[1])
        for key, own in firsts.items()
    }

    def rank(match: Match) -> tuple[object, ...]:
        rule, possible = match.rule, match.confidence == "possible"
        in_log = any(hit.position or hit.message in match.subject.snapshot.messages for hit in match.hits)
        return (
            _SEVERITIES.index(match.severity),
            "trial.cure" not in rule.when,
            possible and not rule.fallback,
            rule.cause == "device-absent" and not in_log,  # no command mends that, so all else comes first
            rule.fallback,
            not in_log,
            (_plausibility(match), -rule.prior, len(match.missing)) if possible else (),
            lateness[rule.cause, match.severity] if in_log and not possible else 0,
            0 if in_log else _CERTAINTY[match.confidence],
            () if in_log else _LAYERS.index(rule.cause),
            not rule.combination,
            -rule.prior,
            -len(rule.when) - bool(rule.alongside),
            rule.id,
        )

    return sorted(matches, key=rank)


def _firsts(hits: list[Hit]) -> list[Hit]:
    """The first in each source."""
    firsts: dict[str, Hit] = {}
    for hit in (it for it in hits if it.position):
        if hit.message.origin not in firsts or hit.precedes(firsts[hit.message.origin]):
            firsts[hit.message.origin] = hit
    return list(firsts.values())


def _all_follow(later: list[Hit], earlier: list[Hit]) -> bool:
    return all(any(other.precedes(hit) for other in earlier) for hit in later)


def _plausibility(match: Match) -> int:
    """A candidate that lacks a fact leads those that are common anywhere only if most of its conditions do hold."""
    if not match.missing:
        return 1
    return 0 if len(match.rule.when) - 2 * len(match.missing) >= 2 else 2


def _merge(matches: list[Match]) -> list[Fault]:
    definite = [it for it in matches if it.severity == "error" and it.confidence != "possible"]
    recognised = [hit for it in definite if not it.rule.fallback for hit in it.hits]
    merged: dict[tuple[str, str, bool], Fault] = {}
    for match in matches:
        parts = {False: match}
        if match.rule.fallback and match.hits:
            # Of a fallback's failures, some may be recognised by another rule and the rest still stand alone.
            split = {known: [it for it in match.hits if _share([it], recognised) == known] for known in (True, False)}
            parts = {known: replace(match, hits=tuple(hits)) for known, hits in split.items() if hits}
        for known, part in parts.items():
            merged.setdefault((part.rule.id, title_of(part), known), Fault([])).matches.append(part)
    return list(merged.values())


def _share(some: list[Hit], others: list[Hit]) -> bool:
    return any(hit.overlaps(other) for hit in some for other in others)


def _precedes(cause: Fault, effect: Fault) -> bool:
    """In a log, an ambiguous error that follows a plain one is taken for its echo."""
    if any(status.startswith("invalid:") for hit in cause.hits for status in hit.message.statuses):
        return bool(effect.hits)  # the failing layer's own sizes settle what its error meant
    earlier, later = _firsts(cause.hits), _firsts(effect.hits)
    together = {(hit.message.origin, hit.position) for hit in earlier}
    return bool(later) and _all_follow(
        [it for it in later if (it.message.origin, it.position) not in together], earlier
    )


def _explains(cause: Fault, effect: Fault, ranked: list[Fault]) -> bool:
    first, second = cause.best, effect.best
    if (
        "trial.cure" in second.rule.when
        or effect in cause.lineage()
        or _SEVERITIES.index(first.severity) > _SEVERITIES.index(second.severity)
    ):
        return False
    if not {match.subject for match in cause.matches} & {match.subject for match in effect.matches}:
        return False
    same_message = _share(cause.hits, effect.hits)
    named = second.rule.id in first.rule.explains
    if second.rule.fallback:
        echo = any(status.startswith("echo:") for status in second.rule.statuses) and _blocks_driver(first)
        return named or echo or (same_message and not first.rule.fallback and first.confidence != "possible")
    if first.confidence == "possible" and second.confidence != "possible":
        return False
    if first.confidence != "possible" == second.confidence and _precedes(cause, effect):
        return True
    if "trial.cure" in first.rule.when and (same_message or second.confidence == "possible"):
        return True
    if named or second.rule.cause in first.rule.explains:
        return True
    if first.rule.fallback or ranked.index(cause) > ranked.index(effect):
        return False
    if first.rule.cause == second.rule.cause:
        return same_message or first.rule.cause not in _MANIFOLD
    return same_message and first.confidence != "possible" and second.confidence == "possible"


def _blocks_driver(match: Match) -> bool:
    """Whether the cause is of the driver or device family, which is why a framework sees no GPU."""
    return CAUSES.index(match.rule.cause) < CAUSES.index("cpu-only-build")
