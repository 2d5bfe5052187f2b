"""All the facts about one card's health."""

from gpudoctor.diagnose.gpus.cards import Card, siblings_of
from gpudoctor.diagnose.gpus.links import link_facts
from gpudoctor.diagnose.gpus.speed import speed_facts
from gpudoctor.diagnose.gpus.state import state_facts
from gpudoctor.diagnose.observations import Facts
from gpudoctor.model.snapshot import Snapshot


def health_facts(card: Card, cards: list[Card], snapshot: Snapshot) -> Facts:
    siblings = siblings_of(card, cards)
    return state_facts(card, snapshot) | link_facts(card, siblings, snapshot) | speed_facts(card, siblings, snapshot)
