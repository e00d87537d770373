from podgrid_engine.planning.size.planner import plan_size
from podgrid_engine.render.node_report import node_report
from podgrid_engine.render.plans.report import plan_lines
from podgrid_engine.render.plans.size import size_report
from tests.support.devices import choice, device, device_class, resource_slice, template, uses
from tests.support.findings import node, running, three_zones, workload
from tests.support.sessions import open_objects


def texts(lines):
    return ["".join(each.text for each in line) for line in lines]


def test_the_bars_of_resources_and_devices_line_up():
    claim = template("one", choice())
    devices = resource_slice("a", [device("first"), device("second")])
    train = workload("train", 1, resourceClaims=uses(claim))
    session = open_objects(node("a"), device_class(), devices, claim, train)
    lines = texts(node_report(session.placement, "a", None))
    assert "cpu     ▰▱▱▱▱▱▱▱▱▱ 100m of 4" in lines
    assert "devices ▰▰▰▰▰▱▱▱▱▱ 1 of 2 from gpu.example.com" in lines


def test_a_table_of_nodes_has_no_column_for_prices_that_are_unknown():
    nodes = three_zones()
    session = open_objects(*nodes, *running(workload(replicas=1), nodes[0]["metadata"]["name"]))
    lines = texts(plan_lines(size_report(plan_size(session, None)), 100))
    heading = lines[lines.index("Nodes that can go, in order") + 1].split()
    assert "zone" in heading
    assert "price" not in heading
