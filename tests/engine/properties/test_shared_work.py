"""Work that what-ifs, verdicts and proofs share or skip leaves their results as they would be."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from podgrid.cli.check_json import findings_json
from podgrid.cli.check_report import Report, prove_fixes
from podgrid_engine.analysis.verdicts import verdicts
from podgrid_engine.findings.run import check
from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.node import Taint
from podgrid_engine.simulation.scheduling import SchedulingLoop
from podgrid_engine.simulation.simulation import place
from podgrid_engine.support import shortcuts, workers
from podgrid_engine.support.interruption import quiet
from podgrid_engine.whatif.drain import DrainDomain, Upgrade
from podgrid_engine.whatif.nodes import AddNode, SetTaint
from podgrid_engine.whatif.outage import FailNode, Recover
from tests.benchmarks.clusters import ZONES, Size
from tests.benchmarks.ordinary import ordinary_objects
from tests.support.random_clusters import RandomCluster
from tests.support.sessions import open_objects
from tests.support.stories import story

SEEDS = range(4)
SMALL = Size(nodes=9, pods=25)


@pytest.fixture
def tries(monkeypatch):
    """How often a pod has been given its turn, with shortcuts and without."""
    counts, decide = Counter(), SchedulingLoop.decide

    def counted(*arguments):
        counts[shortcuts.enabled] += 1
        return decide(*arguments)

    monkeypatch.setattr(SchedulingLoop, "decide", counted)
    return counts


def drain_of_a_zone(cluster):
    zone = cluster.nodes.topology(ZONE).values[0]
    return story(place(cluster, [DrainDomain(ZONE, zone)]))


def test_a_drain_goes_as_it_would_if_every_pending_pod_were_tried_after_each_node(tries):
    objects = [RandomCluster(seed, claims=seed % 2, scale=2).objects for seed in SEEDS]
    clusters = [open_objects(*each).cluster for each in objects]
    quick = list(map(drain_of_a_zone, clusters))
    with shortcuts.disabled():
        assert quick == list(map(drain_of_a_zone, clusters))
    assert tries[True] < tries[False]


def test_a_drain_tries_each_pod_about_as_often_in_a_larger_cluster(tries):
    shares = []
    for nodes in (18, 72):
        tries.clear()
        cluster = open_objects(*ordinary_objects(Size(nodes, nodes * 9))).cluster
        placement = place(cluster, [DrainDomain(ZONE, ZONES[0])])
        assert placement.unplaced
        shares.append(tries[True] / sum(each.what == "evicted" for each in placement.events))
    assert shares[1] < 1.5 * shares[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_changes_to_nodes_go_as_they_do_with_everything_worked_out_again(seed):
    random = RandomCluster(seed, kinds=("Deployment", "DaemonSet"), claims=False)
    cluster, (first, second, *_) = open_objects(*random.objects).cluster, random.names
    taint = Taint("spot", effect=random.dice.pick("NoSchedule", "NoExecute", "PreferNoSchedule"))
    what_ifs = [
        *(SetTaint(first, taint), FailNode(second), AddNode(first), Recover()),
        *(SetTaint(first, taint, on=False), Upgrade()),
    ]
    quick = story(place(cluster, what_ifs))
    with shortcuts.disabled():
        assert quick == story(place(cluster, what_ifs))


def test_a_trial_leaves_the_claims_of_the_cluster_alone():
    cluster = open_objects(*RandomCluster(1, kinds=("StatefulSet",)).objects).cluster
    first = place(cluster).store.state.storage
    assert first.claims
    assert first.volumes
    assert not (cluster.found.state.storage.claims or cluster.found.state.storage.volumes)
    claims, fork = dict(first.claims), first.fork()
    first.delete_claim(next(iter(claims)))
    assert fork.claims == claims != first.claims


def report_on(objects):
    """Every verdict, every finding and every fix."""
    session, report = open_objects(*objects), Report()
    judged = verdicts(session)
    report.add(session, check(session), with_fixes=True)
    prove_fixes(report.findings, quiet)
    return judged, json.dumps(findings_json(report))


def test_verdicts_findings_and_fixes_are_the_same_with_workers_and_without_shortcuts():
    objects = list(ordinary_objects(SMALL))
    quick = report_on(objects)
    assert quick[1].count('"outcome"') > 1
    with shortcuts.disabled():
        assert quick == report_on(objects)
    # A test runner's threads rule forks out, so that run needs a process of its own.
    code = (
        "import tests.engine.properties.test_shared_work as tests; tests.print_report_by_workers()"
    )
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed == f"{quick}\n"


def print_report_by_workers():
    with workers.allowed(3, seconds_alone=0):
        print(report_on(list(ordinary_objects(SMALL))))
    assert os.times().children_user or sys.platform != "linux"
