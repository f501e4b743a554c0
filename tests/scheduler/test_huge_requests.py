def test_a_request_beyond_64_bits_waits_and_holds_up_nobody(cluster):
    cluster.add_nodes(1)
    container = {"name": "main", "image": "x", "resources": {"requests": {"memory": 10**30}}}
    huge = cluster.add_gang("huge", 1, containers=[container])
    plain = cluster.add_gang("plain", 1)
    cluster.advance("1m")
    assert [bool(gang.pods[0].node) for gang in (huge, plain)] == [False, True]
