import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import WorkerPlugin

from daskrr import RandomRotationRegressor
from daskrr.monitoring import watch

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=15_000)

MEMBERS = 120


def run_fit(client, seen):
    """A real fit with an out-of-bag curve. Its worker rests between tasks until the page has `seen` it advance."""

    class Pace(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            if finish == "memory" and key[0].startswith("daskrr-fit"):
                time.sleep(0.4)

    X = np.random.default_rng(0).normal(size=(20_000, 60))
    model = RandomRotationRegressor(MEMBERS, max_depth=4, oob_score=True, random_state=0)
    with client.as_current(), ThreadPoolExecutor(1) as pool:
        client.register_plugin(Pace(), name="pace")
        pool.submit(lambda: seen.wait() and client.unregister_worker_plugin("pace"))
        model.fit(X, 3 * X[:, 0] + X[:, 1])


def slot(page, name):
    return page.locator(f".fit [data-slot={name}]").first


def test_navigation_leads_to_a_page_where_the_count_rises_and_the_fit_ends(page, start_cluster):
    seen = threading.Event()
    with start_cluster(n_workers=1) as dashboard, ThreadPoolExecutor(1) as pool:
        fit = pool.submit(run_fit, dashboard.client, seen)
        try:
            link = page.locator(".navbar").get_by_role("link", name="daskrr")
            page.goto(dashboard.url + "/status", wait_until="domcontentloaded")
            while not link.count() and not fit.done():
                page.reload(wait_until="domcontentloaded")
            link.click()

            expect(slot(page, "done")).to_have_text(re.compile("^[1-9]"), timeout=120_000)  # Kernels may compile.
            first = slot(page, "done").inner_text()
            expect(slot(page, "state")).to_have_text("running")
            expect(slot(page, "left")).to_have_text(re.compile(r"\d"))
            expect(slot(page, "done")).not_to_have_text(first)
        finally:
            seen.set()
        fit.result()

        expect(slot(page, "state")).to_have_text("done")
        assert int(first.replace(",", "")) < MEMBERS
        expect(slot(page, "done")).to_have_text(f"{MEMBERS:,}")
        expect(slot(page, "measure")).to_contain_text("out-of-bag")
        expect(page.locator(".curve .line")).to_be_visible()
        expect(slot(page, "importances").locator(".name").first).to_have_text("x0")
        expect(slot(page, "workers").locator(".value")).to_have_text(f"{MEMBERS:,}")


def test_names_stay_text_and_nothing_loads_from_outside_the_prefix(page, start_cluster, snapshot):
    name = '<b id="markup">a & "b"</b>'
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    with start_cluster(prefix="/team/dask") as dashboard:
        with watch(0, dashboard.client) as watcher:
            named = {"estimator": name, "error": name, "curve_name": name, "by_worker": {name: 1}}
            watcher(snapshot(stage="failed", curve=((1, 0.0),), importances=((name, 1.0),), **named))
        page.goto(dashboard.url + "/daskrr/")

        for shown in ("estimator", "notice", "measure", "importances", "workers"):
            expect(slot(page, shown)).to_contain_text(name)
        expect(page.locator(".curve .dot")).to_be_visible()
        assert page.locator("#markup").count() == 0
        assert [url for url in requested if not url.startswith(dashboard.url + "/")] == []
        assert errors == []


def test_page_explains_a_wait_a_missing_curve_a_lost_fit_and_a_silent_scheduler(page, start_cluster, snapshot):
    with start_cluster() as dashboard:
        with watch(0, dashboard.client) as watcher:
            watcher(snapshot(stage="waiting"))
            dashboard.wait_for("fit-1")
            page.goto(dashboard.url + "/daskrr")
            expect(slot(page, "notice")).to_contain_text("no worker")
            expect(page.get_by_text(re.compile("oob_score=True.*eval_set="))).to_be_visible()
            dashboard.client.close()
            expect(slot(page, "state")).to_have_text("lost")
        expect(page.locator("#offline")).to_be_hidden()
        page.context.set_offline(True)
        expect(page.locator("#offline")).to_be_visible()


def test_a_running_card_does_not_outlive_its_connection_or_its_cluster(page, start_cluster, snapshot):
    with start_cluster() as dashboard, watch(0, dashboard.client) as watcher:
        watcher(snapshot(done=5, curve=((5, 0.3),), curve_name="held-out Brier score", estimated=True))
        dashboard.wait_for("fit-1")
        page.goto(dashboard.url + "/daskrr")
        expect(slot(page, "estimate")).to_have_text("(estimate)")
        page.context.set_offline(True)
        expect(slot(page, "state")).to_have_text("unknown")
        page.context.set_offline(False)
        expect(slot(page, "state")).to_have_text("running")
        expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#offline")).to_be_visible()
    expect(slot(page, "state")).not_to_have_text("running")


def test_cards_tell_fits_apart_and_show_whole_names(page, start_cluster, snapshot):
    names = (
        "months_since_the_last_delinquency_on_any_revolving_account",
        "عدد الأشهر منذ آخر تأخر في سداد أي حساب ائتماني متجدد",
    )
    ended = {"stage": "done", "rows": 1200, "columns": 7, "curve_name": "held-out log loss", "done": 60, "total": 60}
    stopped = {"curve": ((1, 0.6), (40, 0.25), (60, 0.3)), "score": 0.25, "kept": 40, "planned": 500}
    with start_cluster() as dashboard:
        for fit_id in "older", "newer":
            with watch(0, dashboard.client) as watcher:
                own = {"parameters": {"max_depth": "3"}, "importances": tuple((name, 0.5) for name in names)}
                watcher(snapshot(fit_id=fit_id, **ended, **stopped, **own))
            dashboard.wait_for(fit_id)
        page.goto(dashboard.url + "/daskrr")
        closed = page.locator("[data-fit=older] summary")
        for text in "max_depth=3", "1,200 rows × 7 columns", "held-out log loss 0.25", "stopped early, 40 kept":
            expect(closed.get_by_text(text)).to_be_visible()
        expect(slot(page, "notice")).to_have_text("Stopped early, after 60 of up to 500 rounds. The model keeps 40.")
        expect(page.locator(".curve .reading").first).to_have_text("0.25 at 40")
        shown = slot(page, "importances").locator(".name")
        expect(shown).to_have_text(list(names))
        sizes = "all => all.map(own => [own.scrollWidth <= own.clientWidth, getComputedStyle(own).direction])"
        assert shown.evaluate_all(sizes) == [[True, "ltr"], [True, "rtl"]]
