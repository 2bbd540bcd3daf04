"""What other machines have said about their sessions."""

from collections.abc import Iterable

from throughline_site.core import relays, team
from throughline_site.core.models import Bulletin
from throughline_site.core.prepared import Prepared, Slot

_OTHERS = Prepared(lambda: Bulletin.objects.exclude(machine=Slot("here")))


def of_others() -> list[Bulletin]:
    return _OTHERS.objects(here=team.machine_id())


def liveness(sessions: Iterable[str]) -> dict[str, bool]:
    """As `relays.liveness`, on any machine. Nothing is known of a session whose machine has gone silent."""
    asked = set(filter(None, sessions))
    known = relays.liveness(asked)
    running = {id for id, is_live in known.items() if is_live}
    ended, out_of_sight = known.keys() - running, set[str]()
    for bulletin in of_others() if asked - running else ():
        for id in asked & bulletin.relays.keys():
            if bulletin.relays[id]:
                (running if bulletin.is_current else out_of_sight).add(id)
            elif bulletin.is_current:
                ended.add(id)
    return dict.fromkeys(ended - out_of_sight, False) | dict.fromkeys(running, True)
