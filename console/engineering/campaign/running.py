"""Runs a campaign's plants in order, on as many cores as asked."""

import signal
from collections import deque
from collections.abc import Generator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context

from console.engineering.campaign.cases import Case
from console.engineering.campaign.studies import Study
from console.engineering.campaign.trials import Campaign, Trial
from profiles.loading import restore_profile

QUEUED_FOR_EACH_WORKER = 4

_campaign: Campaign  # a worker's own


def plants(campaign: Campaign, workers: int = 1, first: int = 0) -> Generator[list[Case]]:
    """Each plant's cases, without end. They do not depend on the number of workers."""
    if workers == 1:
        return (Trial(campaign, number).cases() for number in count(first))
    return _in_parallel(campaign, workers, first)


def _in_parallel(campaign: Campaign, workers: int, first: int) -> Generator[list[Case]]:
    settings = (campaign.profile.canonical, campaign.study, campaign.seed, campaign.followers)
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, settings)
    try:
        waiting: deque[Future[list[Case]]] = deque()
        for number in count(first):
            waiting.append(pool.submit(_cases_of, number))
            if len(waiting) >= QUEUED_FOR_EACH_WORKER * workers:
                yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(canonical: str, study: Study, seed: int, followers: Mapping[str, str] | None) -> None:
    global _campaign
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    _campaign = Campaign(restore_profile(canonical), study, seed, followers=followers)


def _cases_of(number: int) -> list[Case]:
    return Trial(_campaign, number).cases()
