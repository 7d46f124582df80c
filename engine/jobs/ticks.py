"""When a cron expression next fires."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from engine.errors import InputError
from engine.results import Schedule
from engine.suggestions import unknown


def first_tick(cron: str, timezone: str, now: datetime) -> datetime:
    """Also checks both, so that a schedule that cannot fire is refused when it is added."""
    if timezone not in available_timezones():
        raise unknown("time zone", timezone, sorted(available_timezones()))
    try:
        return _next_after(cron, timezone, now, now)
    except (CronSimError, StopIteration) as error:
        reason = str(error).lower() or "it never fires"
        raise InputError(
            f"{cron!r} is not a usable cron expression ({reason}); write it like '30 2 * * *'."
        ) from None


def tick_after(schedule: Schedule, now: datetime) -> datetime:
    """The first tick that is still ahead. Any that were missed are passed over."""
    # Counted from the last tick: counted from `now`, a repeated hour could fire it a second time.
    return _next_after(
        schedule.cron, schedule.timezone, max(schedule.next, now - timedelta(days=1)), now
    )


def _next_after(cron: str, timezone: str, start: datetime, now: datetime) -> datetime:
    ticks = (tick.astimezone(UTC) for tick in CronSim(cron, start.astimezone(ZoneInfo(timezone))))
    return next(tick for tick in ticks if tick > now)
