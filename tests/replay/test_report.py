"""The report, from made-up outcomes whose geometry is known, as Chromium draws it."""

import random
from collections import defaultdict

import numpy as np
import pytest
from msgspec.structs import replace

from pumice.replay.outcome import Allocation, Ending, JobOutcome, Outcome, QueueSummary, Summary, Waits
from pumice.replay.report import render
from pumice.replay.report.axes import amount_axis, time_axis, wait_axis
from tests.support.browser import open_page

GPU = "nvidia.com/gpu"
MARKUP = '"><img src=x onerror=alert(1)>{{7*7}}</title>'


def job(name, queue, arrived, wait, lasts=100, message="no node has the GPUs"):
    if wait is None:
        return JobOutcome(
            "Job", "ml", name, queue, 1, arrived, None, None, None, 0, (), "Unschedulable", message
        )
    run = (arrived + wait, arrived + wait + lasts)
    return JobOutcome("Job", "ml", name, queue, 1, arrived, *run, wait, 0, (run,))


def waits(jobs):
    known = [job.wait for job in jobs if job.wait is not None]
    return Waits(*map(float, np.percentile(known, [50, 95, 100]))) if known else Waits()


def outcome(configuration, jobs, capacity=2, notes=()):
    """Each job holds one GPU."""
    times = sorted({0, *(time for job in jobs for run in job.runs for time in run)})
    by_queue, held, queues = defaultdict(list), {}, []
    for job in jobs:
        by_queue[job.queue].append(job)
    for name, own in by_queue.items():
        runs = np.sort(np.reshape([run for job in own for run in job.runs], (-1, 2)), axis=0)
        begun, ended = (np.searchsorted(column, times, "right") for column in runs.T)
        held[name] = (begun - ended).tolist()
        share = {GPU: len(own) / len(jobs)}
        queues.append(QueueSummary(name, len(own), len(own) - len(runs), 0, waits(own), share))
    never = sum(queue.never_started for queue in queues)
    counts = len(jobs), len(jobs) - never, never
    summary = Summary(2, *counts, 0, times[-1], waits(jobs), {GPU: 0.5}, tuple(queues))
    allocation = Allocation(GPU, times, [capacity] * len(times), held)
    start = "2026-01-01T00:00:00Z"
    return Outcome(
        configuration, start, times[-1], Ending.AT_REST, summary, tuple(jobs), (), allocation, notes
    )


def week(configuration, count, mean_wait, queues=12):
    draw = random.Random(1)
    jobs = [
        job(
            f"train-{index}",
            f"team-{int(draw.expovariate(0.3)) % queues}",
            draw.uniform(0, 7 * 86400),
            None if index % 50 == 7 else draw.expovariate(1 / mean_wait),
            draw.expovariate(1 / 14400),
            f"reason {index % 99}",
        )
        for index in range(count)
    ]
    return outcome(configuration, jobs, capacity=count // 35)


def test_the_page_draws_what_happened_keeps_names_as_text_and_asks_for_nothing():
    stuck = job(MARKUP, MARKUP, 0, None, message=MARKUP)
    before = outcome(
        "before", [job("a", "red", 0, 0, 400), job("b", "blue", 100, 100), stuck], notes=(MARKUP,)
    )
    after = outcome(MARKUP, [job("a", "red", 0, 0, 400), job("b", "blue", 100, 0), stuck])
    with open_page() as page:
        requests = []
        page.on("request", requests.append)
        page.set_content(render([before, after]))

        def cells(row):
            return [text.strip() for text in row.locator("th, td").all_inner_texts()]

        worst = page.locator("#summary tr", has_text="Worst wait")
        assert cells(worst) == ["Worst wait", "1m40s", "0s", "▼ \N{MINUS SIGN}1m40s"]
        assert worst.locator(".better").count() == 1
        assert cells(page.locator("#shifts tr", has_text="ml/b")) == ["ml/b", "blue", "1m40s", "0s"]
        assert cells(page.locator("#never tr").last) == ["1", f"ml/{MARKUP}", f"Unschedulable {MARKUP}"]

        area = page.locator("#allocation .area").first
        area.scroll_into_view_if_needed()

        def queue_at(seconds, gpus):
            return area.evaluate(
                """(svg, [x, y]) => {
                    const matrix = svg.querySelector("path").getScreenCTM();
                    const point = new DOMPoint(x, y).matrixTransform(matrix);
                    const found = document.elementFromPoint(point.x, point.y);
                    return found.matches("path") ? found.textContent : null
                }""",
                [seconds / 400 * 1000, 1000 - gpus / 2 * 1000],
            )

        assert [queue_at(seconds, 0.5) for seconds in (190, 210, 290, 310)] == ["red", "blue", "blue", "red"]
        assert [queue_at(seconds, 1.5) for seconds in (190, 210, 310)] == [None, "red", None]

        lines = page.locator("#timeline g", has_text="ml/b,").first.locator("line").all()
        spans = [(line.get_attribute("x1"), line.get_attribute("x2")) for line in lines]
        assert spans == [("25.00%", "75.00%"), ("50.00%", "75.00%")]
        heights = page.locator("#waits path").evaluate_all("all => all.map(path => path.getBBox().height)")
        assert heights == [667, 667]

        assert (page.locator("img, script").count(), requests) == (0, [])
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_week_of_20000_jobs_makes_a_small_page_that_says_what_it_leaves_out():
    outcomes = [week("before", 20_000, 3600), week("after", 20_000, 600)]
    page = render(outcomes)
    assert len(page.encode()) < 400_000
    assert "400 of the 20,000 jobs" in page
    assert "Other queues" in page
    assert "more jobs, which" in page
    assert page == render(outcomes)


@pytest.mark.parametrize("configurations", [1, 2])
def test_a_run_in_which_nothing_happens_has_no_empty_charts(configurations):
    empty = render([outcome("default", [])] * configurations)
    assert "nothing for Pumice to schedule" in empty
    assert 'role="img"' not in empty
    stuck = render([outcome("default", [job("a", "red", 0, None)], capacity=0)] * configurations)
    assert "no node has the GPUs" in stuck
    assert "Allocation over time" not in stuck


def test_a_job_that_starts_last_and_runs_for_ever_is_drawn_to_the_edge():
    endless = replace(job("a", "red", 0, 100, lasts=0), ended=None)
    page = render([outcome("default", [endless])])
    assert '<line x1="95.24%" x2="100.00%"/>' in page


@pytest.mark.parametrize("axis", [time_axis, wait_axis, lambda most: amount_axis("cpu", most)])
@pytest.mark.parametrize("most", [0, 0.3, 7, 61, 8000, 400_000, 604_800, 1e9])
def test_an_axis_has_a_few_distinct_ticks_and_reaches_the_largest_value(axis, most):
    found = axis(most)
    assert 2 <= len(set(found.labels.values())) == len(found.labels) <= 10
    assert found.end >= most
    assert (found.at(0), found.at(found.end)) == (0, 1)
