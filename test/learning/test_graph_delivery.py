from ros_ppo.learning.graph_delivery import GraphDelivery


def test_it_goes_once_and_again_only_for_a_collector_that_waits_for_long():
    delivery = GraphDelivery()
    assert not delivery.due("has it from before a restart", 0, lacking=False)
    assert delivery.due("first", 1, lacking=True)
    assert not delivery.due("first", 30, lacking=True)
    assert not delivery.due("first", 31, lacking=False)
    sent = [now for now in range(1000, 1300) if delivery.due("late", now, lacking=True)]
    assert sent == [1060, 1181]
