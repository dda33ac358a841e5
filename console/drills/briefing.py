"""What a trainee may know of a drill's file."""

from console.records.drills import Briefing, StandingOrder
from profiles.drills import DrillFile


def briefing_of(file: DrillFile) -> Briefing:
    drill = file.drill
    return Briefing(
        name=file.name,
        title=drill.title,
        plant=file.profile.name,
        level=drill.level,
        text=drill.briefing.strip(),
        orders=tuple(StandingOrder(**order.model_dump()) for order in drill.orders),
        lasts_s=drill.lasts,
        speed=drill.speed,
        pass_mark=drill.pass_mark,
    )
