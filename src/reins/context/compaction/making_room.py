"""Making room, the cheapest way first: cut what is too large, clear old results, compact."""

from reins.context.compaction import archive
from reins.context.compaction.compacting import compact_to, fixed_size, size_now
from reins.core.compaction.clearing import old_results, oversize_results
from reins.core.conversation import conversation
from reins.core.events import Cleared, Compacted, Requested, Said, latest
from reins.core.history import since_last_reply
from reins.core.tokens import SizeLimits, density, estimate_message
from reins.run import Run


async def make_room(run: Run, room: SizeLimits) -> None:
    """Clear old tool results, and compact the history if that does not free enough."""
    _clear_results(run, room)
    size = size_now(run)
    # Above the working size but below the ceiling, a summary must free enough to be worth it.
    if size > room.ceiling or (size > room.working and size - _size_that_stays(run) >= room.batch):
        await compact_to(run, room, "full")


async def recover(run: Run, room: SizeLimits, overflows: int) -> None:
    """Compact after the provider refused a request as too long.

    Its window is smaller than we thought. `overflows` counts the refusals of this turn.
    """
    refused = latest(Requested, run.events)
    size = refused.estimate if refused else room.ceiling
    if overflows == 1:
        run.warn(
            f"The model refused about {size:,} tokens as too long, so the history is compacted. "
            f"If its window is below {run.info.window:,}, pass the real size as --context-window."
        )
    await compact_to(run, room, "overflow", refused=size)


def _clear_results(run: Run, room: SizeLimits) -> None:
    """Replace old or oversize results with stubs, if that is worth losing the cache for."""

    def where(seq: int) -> str:
        return str(archive.result_file(run, seq))

    scale = density(run.events)
    old = old_results(run.events, round(room.working / 8 / scale), where)
    cuts = []
    if size_now(run) > room.ceiling:
        spare = (room.ceiling - fixed_size(run)) // 2
        cuts = oversize_results(run.events, round(spare / scale), where)
    # A cut changes the history anyway, so then even a small batch costs nothing more.
    if cuts or sum(stub.frees for stub in old) * scale >= room.batch:
        archive.save_results(run, (stub.result for stub in old + cuts))
        run.record(Cleared(tuple((stub.result.seq, stub.text) for stub in old + cuts)))


def _size_that_stays(run: Run) -> int:
    """Estimate what a summary would not free: the fixed part, an earlier summary, the newest."""
    staying = [
        *since_last_reply(run.events),
        latest(Said, run.events),
        latest(Compacted, run.events),
    ]
    seqs = {event.seq for event in staying if event}
    messages = [item.message for item in conversation(run.events) if item.event.seq in seqs]
    return fixed_size(run) + round(sum(map(estimate_message, messages)) * density(run.events))
