"""What of a log reached the model. Guided mode, a rewind or a refusal keeps much from it."""

from itertools import pairwise

from reins.core import events as e


def first_requests(events: e.Events) -> dict[int, int]:
    """The number of the first request that held each brief, message and note, by its seq.

    A request with a prompt of its own holds none of them.
    """
    found: dict[int, int] = {}
    waiting: list[e.Briefed | e.Said | e.Noted] = []
    number = 0
    for event in events:
        match event:
            case e.Briefed():
                waiting = [*(each for each in waiting if type(each) is not e.Briefed), event]
            case e.Said() | e.Noted():
                waiting.append(event)
            case e.Rewound(to):
                waiting = [each for each in waiting if each.seq < to or _is_kept(each)]
            case e.Compacted():
                waiting = list(filter(_is_kept, waiting))
            case e.Requested():
                number += 1
                if event.prompt is None:
                    found.update((each.seq, number) for each in waiting)
                    waiting = []
    return found


def refused_requests(events: e.Events) -> set[int]:
    """The seqs of the requests that the provider refused, and that were sent in another form."""
    requests = e.every(e.Requested, events)
    return {old.seq for old, new in pairwise(requests) if new.again}


def _is_kept(event: e.Event) -> bool:
    return type(event) is e.Briefed or (type(event) is e.Noted and event.pinned)
