import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.quantity import add, format_quantity, format_resources, parse_quantity, parse_resources


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("128974848", 128_974_848),
        ("128974848000m", 128_974_848),
        ("123Mi", 128_974_848),
        ("129e6", 129_000_000),
        ("129M", 129_000_000),
        ("1.5Gi", 1_610_612_736),
        ("1k", 1000),
        ("1E", 10**18),
        ("1E3", 1000),
        ("7Ei", 7 * 2**60),
        ("+.5Ki", 512),
        ("5.", 5),
        ("9007199254740993", 2**53 + 1),
        (1e9, 10**9),
        (8, 8),
    ],
)
def test_quantities_are_read_exactly(text, amount):
    assert parse_quantity(text) == amount


@pytest.mark.parametrize(
    ("cpu", "millis"), [("0.1", 100), (0.1, 100), ("100m", 100), (1.1, 1100), ("0.1m", 1), ("1500001u", 1501)]
)
def test_cpu_is_counted_in_millicores_and_rounded_up(cpu, millis):
    assert parse_resources({"cpu": cpu, "requests.cpu": cpu}) == {"cpu": millis, "requests.cpu": millis}


def test_a_fraction_of_a_byte_is_a_whole_byte():
    assert parse_resources({"memory": "400m"}) == {"memory": 1}


@pytest.mark.parametrize(
    "text", ["", "1K", "1ki", "16GB", "1 Gi", "Gi", "1e", "1e3Mi", "0x10", "٣", "9" * 500]
)
def test_what_is_not_a_quantity_is_refused_with_the_name_of_its_resource(text):
    with pytest.raises(ValueError, match=r"^memory: .* is not a quantity"):
        parse_resources({"memory": text})


def test_a_negative_amount_is_refused():
    with pytest.raises(ValueError, match="cpu: -1 is negative"):
        parse_resources({"cpu": "-1"})


def test_amounts_are_spelt_as_people_write_them():
    amounts = {"cpu": 1500, "memory": 3 * 2**29, "hugepages-2Mi": 2**30, "nvidia.com/gpu": 1024}
    spelt = {"cpu": "1500m", "memory": "1536Mi", "hugepages-2Mi": "1Gi", "nvidia.com/gpu": "1024"}
    assert format_resources(amounts) == spelt


@given(st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**20), st.sampled_from([1, 1000, 2**30]))
def test_what_is_spelt_reads_back_the_same(name, count, unit):
    assert parse_resources({name: format_quantity(name, count * unit)}) == {name: count * unit}


def test_a_resource_that_comes_to_zero_leaves_a_total():
    total = {"cpu": 2000, "memory": 5}
    add(total, {"cpu": 1000, "memory": 1}, -2)
    assert total == {"memory": 3}
