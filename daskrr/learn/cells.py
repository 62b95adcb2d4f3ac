"""Grow members that are each one tree on all rows of a table in several shards.

For each group of members, the rows go to its top tree's packs. A task grows some members' bottom trees on one pack,
and another joins each of those members.
"""

from collections import deque
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from daskrr.execution.exchange import Exchange, Routes, record_of
from daskrr.execution.runner import Handle, Runner, fetch, worker_name
from daskrr.kernels.growing.scratch import borrowed
from daskrr.learn.bags import Bagging
from daskrr.learn.joining import Bottom, join
from daskrr.learn.learner import Members, TrainingSet
from daskrr.learn.members import cell_of_row, finish_member, grow_bottom, with_rows_counted
from daskrr.learn.plan import Plan
from daskrr.learn.shard import Shard, make_shard
from daskrr.learn.tops import Top, frame_of, group_of, grow_top, in_sample, route, sample_shards
from daskrr.table.encoded import Encoded

#: One pass over the rows routes them for so many groups.
_GROUPS_A_PASS = 8
#: A group has at least so many tasks for each thread, and a task joins at most about so many leaves.
_TASKS_A_THREAD, _JOINED_LEAVES = 3, 2_000_000
#: The part of a member's work that is its joining, for progress.
_JOINING = 0.03


@dataclass(frozen=True)
class _Started:
    """A group whose bottom trees are on their way: each batch of its members, with a result for each pack."""

    top: Handle
    batches: list[tuple[list[int], list[Handle]]]


def grow_in_cells(runner: Runner, table: TrainingSet, plan: Plan, members: Members, missing: list[int]) -> None:
    exchange = Exchange.of(runner, record_of(table.sample, table.weighted), plan.table_rows, plan.n_shards)
    held, target = runner.put("plan", plan), runner.put("target", table.target)
    groups = [(first, list(own)) for first, own in groupby(missing, lambda index: group_of(plan, index)[1])]
    started, at_once = deque[_Started](), exchange.at_once

    def finish(group: _Started) -> None:
        watched = table.shards[0] if members.watched_step else None
        shared = held, group.top, table.target.n_classes, watched, members.watched_step
        runner.each(
            "join",
            _join_batch,
            [(*shared, *own) for own in group.batches],
            receive=lambda _, result: members.add(*result),
            lost=lambda _: members.lost(sum(len(own) for each in (group, *started) for own, _ in each.batches)),
        )

    for wave in (groups[i : i + _GROUPS_A_PASS] for i in range(0, len(groups), _GROUPS_A_PASS)):
        calls = [([table.shards[at] for at in sample_shards(plan, first)], held, target, first) for first, _ in wave]
        tops = runner.map("top", grow_top, calls)
        (sizes,) = fetch(runner, "packs", _pack_sizes, [(tops,)])
        places = runner.map("route", route, [(shard, tops) for shard in table.shards])
        routes = exchange.routes(places, list(map(len, sizes)))
        members.stage("growing")
        for way, (_, own) in enumerate(wave):
            # On threads a group costs no more in several turns, which hold fewer bottom trees at once.
            for turn in [own] if runner.client else _batches(own, plan, 1, _JOINED_LEAVES // 2):
                started.append(_start(exchange, table, plan, held, members, turn, tops[way], sizes[way], routes, way))
                if len(started) >= at_once:
                    finish(started.popleft())
    while started:
        finish(started.popleft())


def _pack_sizes(tops: list[Top]) -> list[np.ndarray]:
    return [top.sizes for top in tops]


def _batches(group: list[int], plan: Plan, least: int, most_leaves: int) -> list[list[int]]:
    leaves = len(group) * plan.bag_size // (3 * plan.leaf_size(plan.table_rows) // 2)
    return [own.tolist() for own in np.array_split(group, min(max(least, -(-leaves // most_leaves)), len(group)))]


def _start(
    exchange: Exchange,
    table: TrainingSet,
    plan: Plan,
    held: Handle,
    members: Members,
    group: list[int],
    top: Handle,
    sizes: np.ndarray,
    routes: Routes,
    way: int,
) -> _Started:
    """Large packs go first, so that small ones fill the gaps at the end."""
    count = -(-_TASKS_A_THREAD * exchange.runner.threads // len(sizes))
    batches = _batches(group, plan, count, _JOINED_LEAVES)
    tasks = [(pack, number) for pack in np.argsort(-sizes, kind="stable").tolist() for number in range(len(batches))]
    shares = [len(batches[number]) * (1 - _JOINING) * sizes[pack] / sizes.sum() for pack, number in tasks]
    grow = partial(_grow_pack, table.target.n_classes)
    calls = [(pack, held, top, batches[number]) for pack, number in tasks]
    found = exchange.map("fit", grow, calls, table.shards, routes, way, lambda task: members.advance(shares[task]))
    return _Started(top, [(batch, found[number :: len(batches)]) for number, batch in enumerate(batches)])


def _grow_pack(
    classes: int, rows: Encoded, pack: int, plan: Plan, top: Top, batch: list[int]
) -> tuple[dict[int, list[Any]], str]:
    """For each of the pack's cells that has rows, each member's bottom; and this worker."""
    own, frames, found = np.flatnonzero(top.packs == pack), [frame_of(plan, index) for index in batch], {}
    cells = cell_of_row(top.router, rows.features) if len(own) > 1 else None
    with borrowed(plan) as scratch:
        for cell in own.tolist():
            data = rows if cells is None else rows.take(np.flatnonzero(cells == cell))
            if len(data):
                shard, place = make_shard(data, classes), (int(top.depths[cell]), float(top.kept[cell]))
                limits = with_rows_counted(plan, plan.table_rows, place[1])
                bags = (plan.bag_in_cell(shard, index, plan.trees.bagging) for index in batch)
                found[cell] = [
                    grow_bottom(shard, limits, index, cell, frame, bag, scratch, *place)
                    for index, frame, bag in zip(batch, frames, bags, strict=True)
                ]
    return found, worker_name()


def _join_batch(
    plan: Plan, top: Top, classes: int, watched: Shard | None, step: int, batch: list[int], packs: list[Any]
) -> tuple[Any, ...]:
    """The arguments of `Members.add`. The workers that grew their cells take turns to get the credit."""
    found, joined = {cell: own for pack, _ in packs for cell, own in pack.items()}, {}
    for place, index in enumerate(batch):
        bottoms: list[Bottom | None] = [found[cell][place] if cell in found else None for cell in range(len(top.kept))]
        splits, frame = top.beside(frame_of(plan, index), plan.width)
        joined[index] = finish_member(join(splits, bottoms, plan, classes), frame, plan, classes)
    unseen = {
        index: unseen_in_cells(plan, watched, 0, index, plan.trees.bagging)[::step].copy() for index in batch if watched
    }
    return joined, packs[batch[0] % len(packs)][1], unseen, None, 1 - _JOINING


def unseen_in_cells(plan: Plan, shard: Shard, number: int, index: int, bagging: Bagging) -> np.ndarray:
    """Which rows of shard `number` had no part in member `index`, nor in its top tree."""
    unseen, first = plan.bag_in_cell(shard, index, bagging).unseen(len(shard)), group_of(plan, index)[1]
    return unseen & ~in_sample(plan, first, number, shard.data.rows) if number in sample_shards(plan, first) else unseen
