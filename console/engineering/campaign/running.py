"""Runs a campaign's plants in order: on as many cores as asked, or on the workers of a Dask cluster."""

import json
import re
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from console.engineering.campaign.cases import CampaignCase
from console.engineering.campaign.studies import Study
from console.engineering.campaign.trials import Campaign, PlantTrial
from profiles.errors import InputError
from profiles.loading import restore_profile

MOST_CORES = 256
QUEUED_FOR_EACH_WORKER = 4
CLUSTER_ANSWERS_WITHIN_S = 15

_worker = threading.local()  # a Dask worker may have many threads, and each keeps its own campaign


def parse_jobs(text: str) -> int | str:
    """A number of cores, or the address of a Dask scheduler."""
    if re.fullmatch(r"[0-9]{1,9}", text := text.strip()) and 1 <= int(text) <= MOST_CORES:
        return int(text)
    address = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})/?", text)
    if address and 0 < int(address[1]) < 2**16:
        return text.rstrip("/")
    raise InputError(
        f"--jobs takes a number of cores from 1 to {MOST_CORES}, or a Dask scheduler's address such as"
        f" tcp://HOST:8786, and not {text!r:.60}."
    )


def plants(campaign: Campaign, jobs: int | str = 1, first: int = 0) -> Generator[list[CampaignCase]]:
    """Each plant's cases, without end. They do not depend on the number of workers, or on where those are."""
    if jobs == 1:
        return (PlantTrial(campaign, number).cases() for number in count(first))
    fmu, followers = (
        campaign.fmu and str(campaign.fmu.resolve()),
        campaign.followers and dict(campaign.followers),
    )
    settings = json.dumps(
        [
            version("plantgate"),
            campaign.profile.canonical,
            campaign.study.value,
            campaign.seed,
            followers,
            fmu,
        ]
    )
    return _on_cores(settings, jobs, first) if isinstance(jobs, int) else _on_cluster(settings, jobs, first)


def _on_cores(settings: str, cores: int, first: int) -> Generator[list[CampaignCase]]:
    # The parent decides what Ctrl-C does.
    pool = ProcessPoolExecutor(cores, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN))
    try:
        yield from _in_order(lambda number: pool.submit(_cases_of, settings, number), lambda: cores, first)
    finally:
        pool.shutdown(cancel_futures=True)


def _on_cluster(settings: str, address: str, first: int) -> Generator[list[CampaignCase]]:
    try:
        import distributed
    except ImportError:
        raise InputError(
            "A cluster needs Dask. In plantgate's folder, run: pip install '.[cluster]'"
        ) from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CLUSTER_ANSWERS_WITHIN_S, set_as_default=False)
    except (OSError, TypeError) as error:  # the second is for a tls:// address with no certificates set up
        raise InputError(f"Cannot connect to a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, CLUSTER_ANSWERS_WITHIN_S)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers. Start some.") from None
        # As a task's result, the profile goes to each worker once, and survives the loss of any.
        shared = client.submit(str, settings)
        try:
            client.run(_is_installed)
            yield from _in_order(
                lambda number: client.submit(_cases_of, shared, number, pure=False),
                lambda: sum(client.nthreads().values()),
                first,
            )
        except ImportError as error:
            raise InputError(f"Install plantgate on every worker of {address}. One says: {error}.") from None
        except (OSError, dask.KilledWorker, dask.CancelledError) as error:
            raise InputError(f"The Dask cluster at {address} failed: {error}") from None


def _in_order(
    submit: Callable[[int], Any], workers: Callable[[], int], first: int
) -> Generator[list[CampaignCase]]:
    """`submit` gives a future. The number of workers may change."""
    waiting, numbers = deque[Any](), count(first)
    while True:
        wanted = QUEUED_FOR_EACH_WORKER * max(workers(), 1) - len(waiting)
        waiting += (submit(next(numbers)) for _ in range(wanted))
        yield waiting.popleft().result()


def _is_installed() -> None:
    """A worker that lacks plantgate cannot even load this."""


def _cases_of(settings: str, number: int) -> list[CampaignCase]:
    if getattr(_worker, "settings", None) != settings:
        release, canonical, study, seed, followers, fmu = json.loads(settings)
        if release != version("plantgate"):
            raise InputError(
                f"A worker has plantgate {version('plantgate')}. Install {release} on every one."
            )
        profile = restore_profile(canonical)
        _worker.campaign = Campaign(profile, Study(study), seed, followers=followers, fmu=fmu and Path(fmu))
        _worker.settings = settings
    return PlantTrial(_worker.campaign, number).cases()
