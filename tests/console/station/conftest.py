import pytest

from tests.console.station.rig import Rig, tank_model


@pytest.fixture
async def make_rig(tmp_path):
    """Opens a rig on the worked example, with edits to its profile. `hot` starts it overheating."""
    rigs = []

    async def make(*edits, extra="", hot=False, **options):
        model, start = tank_model(*edits, extra=extra), {"T": 74, "feed": 25} if hot else {}
        rigs.append(await Rig(tmp_path / f"data-{len(rigs)}", model, start=start, **options).open())
        await rigs[-1].run(15)
        return rigs[-1]

    yield make
    for rig in rigs:
        await rig.station.close()


@pytest.fixture
async def calm(make_rig):
    return await make_rig()


@pytest.fixture
async def hot(make_rig):
    return await make_rig(hot=True)
