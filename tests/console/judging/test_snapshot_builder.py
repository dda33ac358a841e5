import pytest

from plant_adapters.interface import Sample, Scan
from tests.console.judging.plants import CALM, Bench

HOT = CALM | {"TI101": 74, "TI104": 74}


def samples(at_s, *, is_new):
    return [Sample(name, value, at_s, is_new=is_new) for name, value in HOT.items()]


def temperature(bench):
    return bench.builder.snapshot(2).estimate.mean[bench.judge.model.variables.index("T")]


def test_a_sample_counts_though_the_same_scan_reads_it_again(tank):
    bench = Bench(tank)
    bench.builder.feed(Scan(1, samples(0.9, is_new=True) + samples(1, is_new=False)))
    assert temperature(bench) == pytest.approx(74, abs=0.5)


def test_a_sample_that_came_while_its_instrument_was_distrusted_counts_once_it_is_trusted(tank):
    bench = Bench(tank)
    for name in ("TI101", "TI104"):
        bench.builder.health.flag(name, "Being checked.", 0)
    bench.builder.feed(Scan(1, samples(1, is_new=True)))
    assert temperature(bench) == pytest.approx(60, abs=1)
    for name in ("TI101", "TI104"):
        bench.builder.health.unflag(name)
    bench.builder.feed(Scan(2, samples(2, is_new=False)))
    assert temperature(bench) == pytest.approx(74, abs=0.5)
