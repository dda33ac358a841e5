from contextlib import closing
from itertools import islice

import pytest

from console.engineering.campaign import running
from console.engineering.campaign.running import parse_jobs, plants
from profiles.errors import InputError

distributed = pytest.importorskip("distributed")
# Dask leaves sockets for the collector to close.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


def cluster(workers):
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "protocol": "tcp"}
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    return distributed.LocalCluster(n_workers=workers, threads_per_worker=2, **loopback, **quiet)


def dumped(batches):
    return [case.model_dump() for batch in batches for case in batch]


def test_a_cluster_gives_the_cases_that_one_core_does(campaign):
    with cluster(2) as local, closing(plants(campaign, parse_jobs(local.scheduler_address))) as batches:
        shared = dumped(islice(batches, 4))
    assert len(shared) > 4
    assert shared == dumped(islice(plants(campaign), 4))


def test_a_scheduler_with_no_workers_or_that_has_gone_is_named(campaign, monkeypatch):
    monkeypatch.setattr(running, "CLUSTER_ANSWERS_WITHIN_S", 1)
    with cluster(0) as local:
        address = local.scheduler_address
        with pytest.raises(InputError, match="has no workers"):
            next(plants(campaign, address))
    with pytest.raises(InputError, match=f"Cannot connect to a Dask scheduler at {address}"):
        next(plants(campaign, address))


def test_jobs_are_a_count_or_an_address():
    given = [" 4", "tcp://127.0.0.1:8786/", "localhost:8786", "tls://[::1]:8786"]
    assert list(map(parse_jobs, given)) == [4, "tcp://127.0.0.1:8786", *given[2:]]
    for text in ("0", "257", "-1", "2.5", "", "all", "tcp://127.0.0.1", "http://127.0.0.1:8787", "a:99999"):
        with pytest.raises(InputError, match="from 1 to 256, or a Dask"):
            parse_jobs(text)
