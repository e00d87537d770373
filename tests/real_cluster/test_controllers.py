"""A short run of the comparison with real controllers."""

from tests.real_cluster.controllers.comparison import compare
from tests.real_cluster.controllers.recorder import recordings
from tests.real_cluster.controllers.scenario import THEMES, random_scenario
from tests.support.controlplane import VERSION, needs_control_plane

pytestmark = needs_control_plane


def test_real_outcomes_are_possible_and_most_decoys_are_not(tmp_path):
    scenarios = [random_scenario(0, number) for number in range(len(THEMES))]
    results = [compare(case) for case in recordings(VERSION, scenarios, tmp_path)]
    assert [str(each) for each in results if not each.agrees] == []
    assert sum(each.decoy in each.possible for each in results) < len(results) / 2
